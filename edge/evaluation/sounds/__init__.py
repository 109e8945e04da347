"""Measures the forest-sound model."""
