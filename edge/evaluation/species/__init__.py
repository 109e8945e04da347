"""How well species are detected: error rates, alerts, plots and pictures."""
