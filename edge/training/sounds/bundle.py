"""Trained networks and their calibration become a bundle, with its card."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge.datasets.credits import credits_of
from edge.datasets.taxonomy import BACKGROUND, CLASSES, PARENT_OF
from edge.detectors.sounds.calibration import Calibration
from edge.models.bundle import EXAMPLES, Arrays, Bundle, Manifest, save_bundle
from edge.pipeline.incidents import logit_of
from edge.training.card import bullets, table, write_card
from edge.training.corpus import Corpus
from edge.training.sounds.calibrate import LabelFit
from edge.training.sounds.conditions import Conditions
from edge.training.sounds.quantise import files_of
from edge.training.sounds.rehearsal import TrainedNetwork, tuning_file
from edge.training.sounds.sources import FIELD, RELABELLED

_LIMITS = (
    "It knows only the forests that the credits name. Fine-tune it on a site's own audio.",
    "A label with few training sources is unreliable, and a few validation trials prove little.",
    "Fireworks, blasts and falling branches can pass for gunshots, and other small engines for chainsaws.",
    "Distant saws were simulated. Their range in metres has not been measured.",
)


@dataclass(frozen=True)
class SoundsRecipe:
    """One run of `train sounds`."""

    corpus: Corpus
    conditions: Conditions
    steps: int
    seed: int
    validation_share: float
    out: Path
    command: str
    """For the card."""
    held_out: Sequence[Path] = ()

    def split(self, fold: int) -> tuple[Corpus, Corpus]:
        # Each forest gives its own share, or a fold could lack one altogether.
        forests = (FIELD, RELABELLED + BACKGROUND)
        return self.corpus.split(self.validation_share, self.seed, fold, self.held_out, forests)


def save_sounds(
    recipe: SoundsRecipe,
    networks: Sequence[TrainedNetwork],
    heads: Sequence[bytes],
    fits: Mapping[str, LabelFit],
    base: Bundle | None = None,
) -> Bundle:
    manifest = Manifest(
        kind="sounds",
        name=recipe.out.resolve().name,
        labels=tuple(fits),
        thresholds={label: fit.threshold for label, fit in fits.items()},
        possible_thresholds={k: fit.possible_threshold for k, fit in fits.items() if fit.possible_threshold},
        settings=Calibration(
            scale=tuple(fit.scale for fit in fits.values()), bias=tuple(fit.bias for fit in fits.values())
        ).model_dump(),
        credits=(*(base.manifest.credits if base else ()), *credits_of(recipe.corpus.clips())),
    )
    files: dict[str, bytes | Arrays] = {
        **files_of([(each.trunk, head) for each, head in zip(networks, heads, strict=True)]),
        **{tuning_file(index): each.to_arrays() for index, each in enumerate(networks)},
        EXAMPLES: {label: fit.examples for label, fit in fits.items() if len(fit.examples)},
    }
    return save_bundle(recipe.out, manifest, files, _card(recipe, manifest, fits, len(networks), base))


def _card(
    recipe: SoundsRecipe, manifest: Manifest, fits: Mapping[str, LabelFit], networks: int, base: Bundle | None
) -> str:
    groups = defaultdict(set)
    for clip in recipe.corpus.clips():
        groups[clip.label].add(clip.group)
    rows = [
        (
            f"`{label}`",
            PARENT_OF.get(label, ""),
            len(groups[label]),
            " / ".join(str(each) for each in (fit.threshold, fit.possible_threshold) if each),
            f"{(fit.examples >= logit_of(fit.threshold)).sum()} of {len(fit.examples)}",
            fit.false_alerts,
        )
        for label, fit in fits.items()
    ]
    head = ("Label", "Parent class", "Sources", "Threshold: sure / possible", "Trials found", "False alerts")
    missing = ", ".join(f"`{label}`" for label in CLASSES if label not in fits) or "none"
    labels = (
        "`chainsaw` and `gunshot` raise their own kinds of alert. Any other can be switched on as a `sound` "
        "alert. A trial is a clip that one network never heard: a field recording as it is, or a close one "
        f"mixed into background at a simulated distance.\n\n{table(head, rows)}\n\n"
        f"FSC22 classes that this model lacks: {missing}."
    )
    summary = "An int8 network that judges the last 3 s of audio, below 7.6 kHz, twice a second."
    if networks > 1:
        summary += f" Where it suspects a threat, {networks - 1} more are averaged with it."
    sections = {"Labels": labels, "Limits": bullets(_LIMITS)}
    title = f"Forest-sound model `{manifest.name}`"
    return write_card(title, summary, sections, recipe.corpus.clips(), recipe.command, base)
