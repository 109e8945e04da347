"""What the lines of a classifier's labels file name: species, call types, threats, or nothing to report."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from edge.models.bundle import LONGEST_LABEL, label_key
from edge.system.errors import InputError

_MOST_BYTES = 10_000_000
# A model of the whole world's fauna also has classes for noise, machines and people, to tell them from it.
_GLOBAL_CLASSES = 6522
_BINOMIAL = re.compile(r"[A-Z][a-z]+( [a-z][a-z.-]*)+")
_NEVER_REPORTED = re.compile(
    r"humans?( .*)?|homo sapiens|people|person|speech|voices?|(background )?noise|background|other|silence"
    r"|unknown|environmental|rain|wind|dog|engine|fireworks|power tools|siren"
)
_THREATS = {
    **dict.fromkeys(["chainsaw", "chainsaws", "chain saw"], "chainsaw"),
    **dict.fromkeys(["gun", "gunshot", "gunshots", "gun shot", "gunfire"], "gunshot"),
}
_PERCH_HEADINGS = ("inat2024_fsd50k", "ebird2021")


@dataclass(frozen=True, slots=True)
class ModelClass:
    row: int
    """In the model's output."""
    label: str
    common_name: str
    species: str
    """The label, without its call type."""


def read_names(path: Path) -> list[tuple[str, str]]:
    """(name, common name) of each line. Also reads the CSV files of BirdNET 3.0 and Perch."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is too large for a labels file; give one with a label a line")
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except OSError as error:
        raise InputError(f"second_opinion: {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; give the labels file, saved as UTF-8") from error
    if lines and {"sci_name", "com_name"} <= set(lines[0].split(";")):
        names = [
            (row["sci_name"], row["com_name"]) for row in csv.DictReader(lines, delimiter=";", restval="")
        ]
    else:
        lines = lines[bool(lines) and lines[0] in _PERCH_HEADINGS :]
        firsts = Counter(line.partition("_")[0] for line in set(lines))
        names = [split_label(line, firsts[line.partition("_")[0]] > 1) for line in lines]
    if any(len(name) > LONGEST_LABEL for name, _ in names):
        raise InputError(f"{path} has a label of over {LONGEST_LABEL} characters; give one species a line")
    return [(name, (common or name)[:LONGEST_LABEL]) for name, common in names]


def split_label(line: str, shares_its_start: bool = False) -> tuple[str, str]:
    """`Strix aluco_Tawny Owl` is two names. `owl_tawny` is one, as is `Owl_Tawny` beside `Owl_Barn`."""
    name, _, common = (" ".join(part.split()) for part in line.partition("_"))
    two_names = " " in name or name == common or not (shares_its_start or common[:1].islower())
    return (name, common or name) if two_names and name else (line, line)


def reported_classes(names: Sequence[tuple[str, str]]) -> list[ModelClass]:
    """Only the name before the underscore decides, so a translated file gives the same classes."""
    common_names = defaultdict(set)
    for name, common in names:
        common_names[name].add(common)
    classes = []
    for row, (name, common) in enumerate(names):
        key = label_key(name)
        # BirdNET-Analyzer appends a user's own classes to BirdNET's.
        is_own = len(names) < _GLOBAL_CLASSES or (
            row >= _GLOBAL_CLASSES and len(names) < 1.5 * _GLOBAL_CLASSES
        )
        if is_own and key in _THREATS:
            classes.append(ModelClass(row, _THREATS[key], common, _THREATS[key]))
        elif not _NEVER_REPORTED.fullmatch(key) and (is_own or _BINOMIAL.fullmatch(name)):
            classes.append(ModelClass(row, _with_call_type(name, common, common_names[name]), common, name))
    return classes


def _with_call_type(name: str, common: str, siblings: set[str]) -> str:
    """Where a species has several lines, the words that tell them apart."""
    columns = zip(*(each.split() for each in siblings), strict=False)
    shared = len(list(takewhile(lambda words: len(set(words)) == 1, columns)))
    call_type = " ".join(common.split()[shared:]).strip("()- ")
    return f"{name} - {call_type}"[:LONGEST_LABEL] if call_type else name
