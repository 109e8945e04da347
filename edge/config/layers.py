"""Laying one set of settings over another."""

from typing import Any


def laid_over(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Sections merge key by key. A blank key changes nothing, and anything else replaces what was there."""
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(under.get(key), dict):
            merged[key] = laid_over(under[key], value)
        elif value is not None or key not in under:
            merged[key] = value
    return merged
