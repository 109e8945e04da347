"""Puts thresholds into a YAML file and changes no other byte of it.

Loading and dumping would reindent the file, respell its values and lose some of its comments, so
the parser only says where things stand and the text is spliced there.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from edge.config.detect import Detect
from edge.config.file import parse_config
from edge.system.errors import InputError
from edge.system.storage import write_atomically


def write_thresholds(path: Path, thresholds: Mapping[str, float]) -> None:
    """Set `detect.<key>.threshold`. The file is replaced only if the node reads it as intended."""
    old = path.read_bytes()
    before = parse_config(old, path)
    detect = before.detect | {
        key: before.detect.get(key, Detect()).model_copy(update={"threshold": threshold})
        for key, threshold in thresholds.items()
    }
    try:
        text = old.decode()
        for key, threshold in thresholds.items():
            text = _with_value(text, ("detect", key, "threshold"), repr(threshold))
        intended = dict(parse_config(text.encode(), path)) == dict(before) | {"detect": detect}
    except (UnicodeDecodeError, yaml.YAMLError, InputError):
        intended = False
    if not intended:
        raise InputError(
            f"{path} is unchanged, as it could not be edited safely: it is not UTF-8, or shares these "
            f"settings through an anchor (&). Put this in by hand:\n\n{as_yaml(thresholds)}"
        )
    write_atomically(path, text.encode())


def as_yaml(thresholds: Mapping[str, float]) -> str:
    """The lines that set these thresholds."""
    entries = (_block((key, "threshold"), repr(value), 2) for key, value in thresholds.items())
    return "detect:\n" + "".join(entries)


def _with_value(text: str, keys: Sequence[str], value: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    if text and not text.endswith("\n"):
        text += newline

    def spliced(start: int, end: int, new: str) -> str:
        return text[:start] + new.replace("\n", newline) + text[end:]

    parent_key, in_flow, node = None, False, yaml.compose(text, yaml.SafeLoader)
    while keys and isinstance(node, yaml.MappingNode):
        entry = next((pair for pair in node.value if pair[0].value == keys[0]), None)
        if entry is None:
            break
        in_flow, (parent_key, node), keys = bool(node.flow_style), entry, keys[1:]

    if isinstance(node, yaml.MappingNode) and node.flow_style:
        at = text.index("{", node.start_mark.index) + 1
        return spliced(at, at, _flow(keys, value)[1:-1] + ", " * bool(node.value))
    if parent_key is None or node is None:
        indent = node.value[0][0].start_mark.column if isinstance(node, yaml.MappingNode) else 0
        return spliced(len(text), len(text), "\n" * bool(text) + _block(keys, value, indent))
    start, end = node.start_mark.index, node.end_mark.index
    if isinstance(node, yaml.ScalarNode) and (not keys or in_flow or node.value):
        return spliced(start, end, " " * (start == end) + _flow(keys, value))
    # A section with entries, or with nothing after its colon: the new lines go first in it.
    indent = node.value[0][0].start_mark.column if node.value else parent_key.start_mark.column + 2
    at = text.index("\n", parent_key.end_mark.index) + 1
    return spliced(at, at, _block(keys, value, indent))


def _block(keys: Sequence[str], value: str, indent: int) -> str:
    lines = (f"{' ' * (indent + 2 * depth)}{_key(key)}:" for depth, key in enumerate(keys))
    return "\n".join(lines) + f" {value}\n"


def _flow(keys: Sequence[str], value: str) -> str:
    return f"{{{_key(keys[0])}: {_flow(keys[1:], value)}}}" if keys else value


def _key(key: str) -> str:
    return key if re.fullmatch(r"\w+( \w+)*", key) else json.dumps(key, ensure_ascii=False)
