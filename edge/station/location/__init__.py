"""Where a shot came from, by the times at which it reached the nodes."""
