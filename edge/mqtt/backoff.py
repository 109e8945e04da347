"""Waits between retries."""

import random


class Backoff:
    """Doubles up to a ceiling, with jitter so that a fleet does not come back all at once."""

    def __init__(self, first_s: float = 1, longest_s: float = 60) -> None:
        self._first_s, self._longest_s = first_s, longest_s
        self._wait_s = first_s

    def next_s(self) -> float:
        wait_s, self._wait_s = self._wait_s, min(2 * self._wait_s, self._longest_s)
        return random.uniform(wait_s / 2, wait_s)

    def reset(self) -> None:
        self._wait_s = self._first_s
