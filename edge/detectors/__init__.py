"""Samples in, evidence out: one listener for forest sounds, and one for species."""
