"""Labelled recordings, in the forms in which they are published and made."""
