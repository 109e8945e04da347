"""How often the large model may run. Amounts are in runs, and time is in samples."""

from edge.audio.samples import RATE_HZ

_OPENING_S, _SMALL_RESERVE_S = 400, 80
_SAVED_S = 8 * 3600
# Savings are spent no faster than this many times their earning, so that threats never wait long for CPU.
_FASTEST = 3.0
_BURST = 3.0


class RunBudget:
    """Earns `share` of the audio as it passes. A stream starts with savings, and a night adds to them."""

    def __init__(self, share: float, window: int) -> None:
        self.period = window / share
        """The samples that earn one run."""
        self._fastest = min(share * _FASTEST, 1) / window
        self.restart()

    def restart(self, savings: bool = True) -> None:
        self.reserve = max((_OPENING_S if savings else _SMALL_RESERVE_S) * RATE_HZ / self.period, 1)
        """The balance at which the budget counts as ample."""
        self.balance, self._burst = self.reserve if savings else 1.0, _BURST

    def earn(self, samples: int) -> None:
        self.balance = min(self.balance + samples / self.period, _SAVED_S * RATE_HZ / self.period)
        self._burst = min(self._burst + samples * self._fastest, _BURST)

    def allows(self, runs: float) -> bool:
        return min(self.balance, self._burst) >= runs

    def spend(self, runs: float) -> None:
        self.balance -= runs
        self._burst -= runs
