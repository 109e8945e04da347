"""Who made the data, for a model's card."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from edge.datasets.clips import Clip

# What names one item of a collection: "ESC-50 (freesound.org/s/11687)", "xeno-canto XC1075227".
_ITEM = re.compile(r" \(freesound\.org/s/\d+\)|/s/\d+| XC\d+")


def credits_of(clips: Iterable[Clip]) -> list[str]:
    """One line for each collection, from the `source`, `credit` and `licence` columns."""
    collections: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        source = _ITEM.sub("", clip.extra.get("source", ""))
        collections[source or "Source not stated"].append(clip)
    return [_line(source, collections[source]) for source in sorted(collections, key=str.casefold)]


def _line(source: str, clips: list[Clip]) -> str:
    line = f"{source} ({len(clips)} clip{'s' if len(clips) > 1 else ''})"
    if people := sorted({clip.extra.get("credit", "") for clip in clips} - {""}):
        line += f". Credit: {'; '.join(people)}"
    licences = Counter(clip.extra.get("licence") or "not stated" for clip in clips)
    line += f". Licence: {'; '.join(licence for licence, _ in licences.most_common())}"
    if by_model := sum(clip.extra.get("labelled_by", "").startswith("model") for clip in clips):
        line += f". Model-labelled: {by_model}"
    return line + "."
