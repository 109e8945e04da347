"""The machine and its plumbing: clock, disk, systemd, workers, progress, errors."""
