"""Running a fleet from a laptop: provisioning, and updates over the link."""
