"""Measuring models on held-out audio."""
