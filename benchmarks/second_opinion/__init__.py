"""BirdNET as the second opinion: fitting its fusion with the bundle, and measuring it."""
