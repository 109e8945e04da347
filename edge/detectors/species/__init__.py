"""Naming birds: element HMMs, a second opinion on chosen windows, and their fusion."""
