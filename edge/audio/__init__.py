"""Microphones, files and the conditioning that makes them alike."""
