"""The battery's level, and how much work it allows."""

import logging
import math
from collections import deque
from typing import get_args

from edge.config.node import BatterySettings
from edge.mqtt.messages.status import Battery, Tier

log = logging.getLogger(__name__)

_TIERS: tuple[Tier, ...] = get_args(Tier)


def read_level(settings: BatterySettings) -> float:
    """In the settings' unit. power_supply gives microvolts, and hwmon millivolts."""
    name = settings.file.name
    scale = 1 if name == "capacity" else 1e-6 if name.startswith("voltage") else 1e-3
    level = round(int(settings.file.read_text()) * scale, 3)
    # The board is running, so a gauge that gives next to no volts has lost its wire.
    if not (0 <= level <= 105 if settings.unit == "percent" else level > 1):
        raise ValueError(level)
    return level


class PowerState:
    def __init__(self, settings: BatterySettings | None) -> None:
        self.settings = settings
        self.tier: Tier = "normal"
        self.problem: str | None = None
        self._levels: deque[float] = deque(maxlen=2)
        self._checked_at = -math.inf
        self._tier_since = 0.0

    def update(self, now: float) -> None:
        settings = self.settings
        if settings is None:
            self.tier, self.problem = "normal", None
            self._levels.clear()
        elif now - self._checked_at >= settings.check_s:
            self._checked_at = now
            tier = self._read_tier(settings)
            if tier != self.tier:
                log.warning("the battery's tier is now %s", tier)
                self.tier, self._tier_since = tier, now

    def may_listen(self, now: float) -> bool:
        if self.settings and self.tier == "resting":
            cycle_s = self.settings.listen_s + self.settings.rest_s
            return (now - self._tier_since) % cycle_s < self.settings.listen_s
        return self.tier != "flat"

    @property
    def report(self) -> Battery | None:
        settings, levels = self.settings, list(self._levels)
        if settings is None:
            return None
        return Battery.model_validate({"tier": self.tier, settings.unit: levels[-1] if levels else None})

    def _read_tier(self, settings: BatterySettings) -> Tier:
        try:
            self._levels.append(read_level(settings))
        except (OSError, ValueError) as error:
            # Taken as full, the battery would be drained. Taken as flat, the node would never wake.
            cause = getattr(error, "strerror", "not a possible reading")
            self.problem = f"battery: gauge {settings.file}: {cause}; only threats are listened for"
            self._levels.clear()
            return "saving"
        self.problem = None
        limits = (settings.saving_below, settings.resting_below, settings.flat_below)
        # Falling takes two low readings, as a radio burst dips the voltage. Rising takes the margin.
        falls_to = sum(max(self._levels) < limit for limit in limits)
        rises_to = sum(self._levels[-1] < limit + settings.hysteresis for limit in limits)
        return _TIERS[max(falls_to, min(_TIERS.index(self.tier), rises_to))]
