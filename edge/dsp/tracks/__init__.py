"""Sinusoid detection: audio in, frequency tracks out."""
