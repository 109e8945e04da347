"""The pipeline over files and folders."""
