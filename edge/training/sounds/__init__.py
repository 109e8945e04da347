"""Trains the forest-sound model."""
