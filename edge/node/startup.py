"""Choosing the settings to start with. A person gets an error at once; a service makes do, and says so."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from edge.config.file import Config
from edge.models.bundle import BundleKind
from edge.node.last_good import LastGood, login_fault
from edge.node.setup import Setup
from edge.node.state_dir import StateDirError, claimed
from edge.node.updates import Updater
from edge.system.errors import InputError


@contextlib.contextmanager
def started(read_config: Callable[[], Config], last_good: LastGood | None) -> Iterator[tuple[Setup, Updater]]:
    """Holds the state folder meanwhile. Only a service has a `last_good`."""
    with contextlib.ExitStack() as claim:
        # No local holds the setup, so that an update can free its models.
        yield _prepared(claim, read_config, last_good)


def _prepared(
    claim: contextlib.ExitStack, read_config: Callable[[], Config], last_good: LastGood | None
) -> tuple[Setup, Updater]:
    def prepare(config: Config, *problems: str) -> tuple[Setup, Updater]:
        claim.close()
        claim.enter_context(claimed(config.node.state_dir))
        if config.mqtt and (fault := login_fault(config.mqtt)):
            if last_good is None:
                raise fault
            # With no copy to use, the link tries the files again at each attempt, and names the fault.
            if kept := last_good.login(config.mqtt):
                config = config.model_copy(update={"mqtt": kept})
                problems += (f"the last good login is used: {fault}",)
        updater = Updater(config)
        dispensable, updated = _dispensable(config, last_good is not None), updater.over(config)
        try:
            setup = Setup.at_start(updated, dispensable)
        except InputError as error:
            if updated is config:
                raise
            setup = Setup.at_start(updater.set_aside(error), dispensable)
        return replace(setup, start_problems=problems), updater

    try:
        config = read_config()
        if last_good and last_good.is_cut_short(config):
            raise config.origin.error((), "the file is cut short")
        prepared = prepare(config)
        if last_good:
            last_good.save(config)
    except InputError as error:
        # Settings that have never worked are being installed: someone is there to see the error.
        if not (last_good and last_good.exists) or isinstance(error, StateDirError):
            raise
        try:
            prepared = prepare(last_good.settings(), f"the last good settings are used: {error}")
        except InputError as worse:
            setup, updater = prepare(Config(), f"alerts wait for settings: {error}; {worse}")
            prepared = replace(setup, awaits_settings=True), updater
    return prepared


def _dispensable(config: Config, unattended: bool) -> list[BundleKind]:
    """Even for a person, birds never stop threats. But a path that leads nowhere is a slip of the hand."""
    if unattended:
        return ["sounds", "species"]
    opinion = config.species.second_opinion
    paths = [config.species.bundle, *(opinion.files if opinion else ())]
    return ["species"] if all(path.exists() for path in paths if path) else []
