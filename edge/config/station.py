"""The `station` section."""

from edge.settings import Section, SitePath


class StationSettings(Section):
    state_dir: SitePath | None = None
    listen: str = "127.0.0.1:8080"
