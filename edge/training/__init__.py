"""Fitting models and thresholds."""
