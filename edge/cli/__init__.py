"""Command-line arguments. Heavy imports wait until a command runs."""
