"""Loading whichever models still work. Nobody will visit for months, so a fault costs only its own part."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass

from edge.analysis.models import Models
from edge.analysis.plan import Names
from edge.config.file import Config
from edge.models.bundle import BundleKind
from edge.system.errors import InputError, cause_of


@dataclass(frozen=True)
class _Fallback:
    kind: BundleKind
    key: str | None
    """The key of that kind's section that goes back to its default. With None, the kind is left out."""
    meaning: str


_FALLBACKS = (
    _Fallback("sounds", "bundle", "the shipped sounds bundle is used instead"),
    _Fallback("sounds", None, "no threat can be heard"),
    _Fallback("species", "second_opinion", "the large species model is left out"),
    _Fallback("species", None, "species are left out"),
)


def load_what_works(
    config: Config, running: Models | None, dispensable: Collection[BundleKind]
) -> tuple[Models, dict[BundleKind, str]]:
    """The models, warm, and the problem of each kind that fell back. A fault in any other kind raises."""
    # Any failure counts: a file with a good checksum, or with none, can still be one that LiteRT rejects.
    with contextlib.suppress(*[Exception] * bool(dispensable)):
        return _load(config, running, ()), {}
    taken: list[_Fallback] = []
    problems: dict[BundleKind, str] = {}
    kinds: tuple[tuple[BundleKind, list[_Fallback]], ...] = (("sounds", [_FALLBACKS[-1]]), ("species", []))
    for kind, not_yet_tried in kinds:
        left = [each for each in _FALLBACKS if each.kind == kind and kind in dispensable]
        while True:
            try:
                running = _load(config, running, taken + not_yet_tried)
                break
            except Exception as error:
                if not left:
                    raise
                taken.append(left.pop(0))
                problems[kind] = f"{taken[-1].meaning}: {cause_of(error)}"
    assert running
    return running, problems


def without_unknown_labels(config: Config, models: Models) -> Config:
    """The settings, less what they say of labels that went with a damaged model."""
    names = Names.of_detect(models)

    def known(name: str) -> bool:
        with contextlib.suppress(InputError):
            return bool(names.find(name, config, ()))
        return False

    watch = config.species.watch and tuple(filter(known, config.species.watch))
    detect = {name: entry for name, entry in config.detect.items() if known(name)}
    return config.model_copy(
        update={"detect": detect, "species": config.species.model_copy(update={"watch": watch})}
    )


def _load(config: Config, running: Models | None, fallbacks: Collection[_Fallback]) -> Models:
    for each in fallbacks:
        if each.key:
            section = getattr(config, each.kind).model_copy(update={each.key: None})
            config = config.model_copy(update={each.kind: section})
    models = Models.load(config, running, without=[each.kind for each in fallbacks if not each.key])
    models.warm(running)
    return models
