"""Puts settings into a YAML file and changes no other byte of it.

Loading and dumping would reindent the file, respell its values and lose some of its comments, so
the parser only says where things stand and the text is spliced there.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from edge.config.file import parse_config
from edge.system.errors import InputError
from edge.system.storage import write_atomically

Changes = Mapping[tuple[str, ...], object]
"""Values by their keys, such as `("detect", "gunshot", "threshold")`."""


def write_settings(path: Path, changes: Changes) -> None:
    """The file is replaced only if the node reads it as intended."""
    old = path.read_bytes()
    parse_config(old, path)
    try:
        text = old.decode()
        wanted = yaml.safe_dump(_changed(yaml.load(text, yaml.BaseLoader), changes))
        for keys, value in changes.items():
            text = _with_value(text, keys, json.dumps(value, ensure_ascii=False))
        parse_config(text.encode(), path)
        intended = yaml.load(text, yaml.BaseLoader) == yaml.load(wanted, yaml.BaseLoader)
    except (UnicodeDecodeError, yaml.YAMLError, InputError):
        intended = False
    if not intended:
        raise InputError(
            f"{path} is unchanged, as it could not be edited safely: it is not UTF-8, or shares these "
            f"settings through an anchor (&). Put this in by hand:\n\n{as_yaml(changes)}"
        )
    write_atomically(path, text.encode())


def as_yaml(changes: Changes) -> str:
    return yaml.safe_dump(_changed({}, changes), allow_unicode=True, sort_keys=False)


def as_written(path: Path, yaml_file: Path) -> str:
    """From the YAML file's folder if it lies under it, so that the two can be copied to a node together."""
    path, folder = path.absolute(), yaml_file.absolute().parent
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _changed(document: Any, changes: Changes) -> Any:
    """Copies each mapping on the way to a change, so that one shared through an anchor changes only there."""
    for (key, *inner), value in changes.items():
        document = dict(document) if isinstance(document, dict) else {}
        document[key] = _changed(document.get(key), {tuple(inner): value}) if inner else value
    return document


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
    if isinstance(node, yaml.SequenceNode) and not keys:
        end = end if node.flow_style else node.value[-1].end_mark.index
        return spliced(text.index(":", parent_key.end_mark.index) + 1, end, f" {value}")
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
