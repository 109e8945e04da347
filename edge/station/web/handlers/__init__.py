"""The answers under /api. Each takes the station and a checked form, and returns a response or JSON."""
