"""Thresholds fitted to one site. Nothing here needs TensorFlow."""
