"""The YAML file."""
