"""From samples to incidents."""
