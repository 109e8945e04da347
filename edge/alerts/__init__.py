"""From evidence to incidents."""
