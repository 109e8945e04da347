"""Unsupervised training of the element HMMs. Nothing here needs TensorFlow."""
