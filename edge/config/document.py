"""YAML text to plain values, remembering the line of each.

Every scalar stays text until its setting's type reads it. YAML's own guesses would turn the id `007`
into 7, the password `no` into false and `18:00` into 1080.
"""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import yaml

from edge.system.errors import InputError

MAX_BYTES = 1024 * 1024
_MAX_VALUES = 100_000
_MAX_DEPTH = 12

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Origin:
    """Where settings came from, for errors that point at a line."""

    name: str = "settings"
    lines: dict[Place, int] = field(default_factory=dict)
    text: bytes = field(default=b"", repr=False)

    def error(self, place: Place, message: str) -> InputError:
        while place and place not in self.lines:
            place = place[:-1]
        return InputError(f"{self.name}{f' line {self.lines[place]}' if place else ''}: {message}")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the likely fix if there is one, or else the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f'did you mean "{by_lower[close[0]]}"?'
    known = list(by_lower.values())
    return f"choose from {', '.join(known[:20])}{', …' * (len(known) > 20)}"


def read_document(text: bytes, name: str) -> tuple[Any, Origin]:
    if len(text) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES // 1024} kB; is it the right file?")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, name) from None
    except yaml.YAMLError:
        raise InputError(f"{name} is not plain text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply") from None
    origin = Origin(name, text=text)
    values = _plain(root, (), origin) if root else None
    return {} if values is None else values, origin


def _syntax_error(error: yaml.MarkedYAMLError, name: str) -> InputError:
    # PyYAML's own text quotes the line, which may hold a password.
    problem = re.sub(r"(alias|handle) .*", r"\1", error.problem or "")
    unfinished = problem.startswith(("could not find expected", "found unexpected end", "expected ','"))
    mark = error.context_mark if unfinished and error.context_mark else error.problem_mark
    if "\\t" in problem:
        advice = "indent with spaces, not tabs"
    elif "`" in problem:
        advice = "remove the ``` lines that were copied with it"
    else:
        advice = 'check the indentation, the plain space after ":", and that text with symbols is in quotes'
    return InputError(f"{name} line {mark.line + 1 if mark else 1}: {problem}; {advice}")


def _plain(node: yaml.Node, place: Place, origin: Origin) -> Any:
    if len(place) > _MAX_DEPTH or len(origin.lines) > _MAX_VALUES:
        raise origin.error(place, "too many values; does an anchor refer to itself?")
    if isinstance(node, yaml.SequenceNode):
        origin.lines.update({(*place, n): item.start_mark.line + 1 for n, item in enumerate(node.value)})
        return [_plain(item, (*place, n), origin) for n, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, place, origin)
    if node.tag.endswith(":null"):
        return None
    if not node.tag.startswith("tag:yaml.org,2002:"):
        raise origin.error(place, 'put text that starts with "!" in quotes')
    if getattr(node, "style", None):
        return node.value
    if node.value.startswith(("“", "”", "„", "‘", "’")):
        raise origin.error(place, 'these are curly quotes; use straight ones (")')
    return node.value.replace("\N{NO-BREAK SPACE}", " ").strip()


def _mapping(node: yaml.MappingNode, place: Place, origin: Origin) -> dict[str, Any]:
    own: dict[str, Any] = {}
    for key_node, value in node.value:
        if not isinstance(key_node, yaml.ScalarNode):
            line = key_node.start_mark.line + 1
            raise InputError(
                f"{origin.name} line {line}: a key should be plain text, not a list or a section"
            )
        key, first = key_node.value, origin.lines.get((*place, key_node.value))
        origin.lines[*place, key] = key_node.start_mark.line + 1
        if key[:1].isspace():
            raise origin.error((*place, key), "this line is indented with no-break spaces; retype them")
        if key in own:
            raise origin.error((*place, key), f'"{key}" is already on line {first}; merge the two')
        own[key] = _plain(value, (*place, key), origin)
    merged = own.pop("<<", None) or []
    for defaults in merged if isinstance(merged, list) else [merged]:
        if not isinstance(defaults, dict):
            raise origin.error((*place, "<<"), '"<<" takes the anchor of a section')
        own = defaults | own
    return own
