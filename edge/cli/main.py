"""The `forest-edge` command. A subcommand's module loads only when it is named."""

import importlib
import io
import sys
from typing import Any

import click

from edge import __version__
from edge.cli import runtime
from edge.system.errors import InputError

_EXTRA_BY_MODULE = {
    **dict.fromkeys(["joblib", "keras", "librosa", "sklearn", "tensorflow", "xgboost"], "train"),
    **dict.fromkeys(["matplotlib", "scipy"], "tune"),
    **dict.fromkeys(["apprise", "httpx", "itsdangerous", "pmtiles", "starlette", "uvicorn"], "station"),
}


class _Refusal(click.ClickException):
    exit_code = 2


class _LazyGroup(click.Group):
    def __init__(self, *args: Any, modules: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self._modules, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return self.commands.get(cmd_name)
        command: click.Command = importlib.import_module(f"edge.cli.{self._modules[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _Refusal(str(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise _Refusal(f"{error.filename}: {error.strerror}") from error
        except ModuleNotFoundError as error:
            extra = _EXTRA_BY_MODULE.get((error.name or "").partition(".")[0])
            if extra is None:
                raise
            raise _Refusal(
                f'this needs {error.name}; in a clone of forest-edge, run: pip install ".[{extra}]"'
            ) from error


_COMMANDS = [
    *("demo", "init", "doctor", "run", "alerts", "analyze", "birdnet", "teach"),
    *("station", "tune", "provision", "update", "bench"),
]


@click.group(
    cls=_LazyGroup,
    modules={name: name for name in _COMMANDS},
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
@click.pass_context
def main(ctx: click.Context) -> None:
    """Chainsaw, gunshot and bird alerts from forest microphones."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # No name of a file or bird may stop the printing.
    if ctx.invoked_subcommand in ("run", "demo", "analyze", "doctor", "bench", "update"):
        runtime.prepare_to_listen(ctx)
    elif ctx.invoked_subcommand in ("tune", "evaluate", "birdnet", "teach"):
        runtime.keep_blas_to_one_thread()


@main.group(cls=_LazyGroup, modules={name: f"train_{name}" for name in ["sounds", "species", "baseline"]})
def train() -> None:
    """Build a model bundle from labelled recordings."""


@main.group(cls=_LazyGroup, modules={name: f"evaluate_{name}" for name in ["sounds", "species"]})
def evaluate() -> None:
    """Measure a model bundle on held-out recordings."""
