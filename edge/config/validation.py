"""Pydantic's findings, reworded for the person who typed the file."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from edge.config.document import Origin, Place, suggestion
from edge.system.errors import InputError

_SECRET = re.compile("password|token|secret|url|apprise|webhook|header|host", re.I)
_EXPECTED = {
    "model_type": 'needs indented "key: value" lines under it',
    "dict_type": 'needs indented "key: value" lines under it',
    "tuple_type": "needs a list, such as [first, second]",
    "list_type": "needs a list, such as [first, second]",
    "bool_parsing": "should be true or false",
    "float_parsing": "should be a number such as 0.8, with a decimal point and no unit",
    "int_parsing": "should be a whole number, with no unit",
    "string_type": "should be text; put it in quotes",
}
_MOST_SHOWN = 10


def explain_errors(error: ValidationError, model: type[BaseModel], origin: Origin) -> InputError:
    findings = error.errors()
    # A misspelt key is also a missing one; saying so twice would mislead.
    misspelt_in = {finding["loc"][:-1] for finding in findings if finding["type"] == "extra_forbidden"}
    lines = [
        str(origin.error(finding["loc"], _words(finding, model)))
        for finding in findings
        if not (finding["type"] == "missing" and finding["loc"][:-1] in misspelt_in)
    ]
    return InputError("\n".join(lines[:_MOST_SHOWN]))


def _words(finding: ErrorDetails, model: type[BaseModel]) -> str:
    place, value = finding["loc"], finding.get("input")
    name = ".".join(str(part) for part in place if isinstance(part, str)) or "the file"
    if finding["type"] == "extra_forbidden":
        return _unknown_key(place, model)
    if finding["type"] == "missing":
        return f"{name} is missing"
    text = _EXPECTED.get(finding["type"]) or re.sub("^(Input|String|Tuple) ", "", finding["msg"])
    shown = isinstance(value, str) and finding["type"] != "model_type" and not _SECRET.search(name)
    if finding["type"] == "value_error":
        return f"{name}{f' is {value!r:.60}' * shown}: {text.removeprefix('Value error, ')}"
    return f"{name} {text}{f' (found {value!r:.60})' * shown}"


def _unknown_key(place: Place, model: type[BaseModel]) -> str:
    key = str(place[-1])
    if split := re.match(r"(\w+)[:=]", key):
        return f'write "{split[1]}: value", with a space after the colon'
    section = model
    for part in place[:-1]:
        if part in section.model_fields:
            section = next(_sections(section.model_fields[part].annotation), section)
    homes = [
        name
        for name, field in model.model_fields.items()
        if any(key in inner.model_fields for inner in _sections(field.annotation))
    ]
    if homes:
        return f'"{key}" does not belong here; indent it under {homes[0]}'
    if key in model.model_fields:
        return f'"{key}" is a section of its own; remove its indentation'
    return f'unknown key "{key}"; {suggestion(key, section.model_fields)}'


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    for inner in get_args(annotation):
        yield from _sections(inner)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
