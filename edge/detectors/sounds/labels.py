"""Labels that background audio may hold."""

AMBIENT = ("bird_chirping", "frog", "insect", "rain", "silence", "water_drops", "wind")
"""Any recording of a forest may hold these, so hearing one in background audio is no false alert."""
