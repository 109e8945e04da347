"""Building a species bundle: the CNN, the fusion, and adding a species to a bundle."""
