"""The wire format: what nodes and stations say to each other."""
