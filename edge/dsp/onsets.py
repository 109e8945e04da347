"""When each round of a shot arrives."""

from edge.audio.samples import Samples


def find_rounds(samples: Samples) -> list[int]:
    return []
