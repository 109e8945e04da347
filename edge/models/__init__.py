"""The bundle format, int8 inference, and the shipped bundles."""
