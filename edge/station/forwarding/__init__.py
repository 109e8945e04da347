"""Telling people and other systems about threats and silent nodes."""
