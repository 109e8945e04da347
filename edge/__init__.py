"""Chainsaw, gunshot and bird alerts from forest microphones."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["FileDetection", "InputError", "RecordingWarning", "analyze"]

if TYPE_CHECKING:
    from edge.analysis.api import RecordingWarning, analyze
    from edge.analysis.results import FileDetection
    from edge.system.errors import InputError
else:

    def __getattr__(name):
        """NumPy and the models load only when they are asked for."""
        if name not in __all__:
            raise AttributeError(f"module 'edge' has no attribute {name!r}")
        from edge.system.memory import collector_paused

        with collector_paused():
            return getattr(import_module("edge.analysis.api"), name)

    def __dir__():
        return [*__all__, "__version__"]
