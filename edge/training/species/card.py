"""The card that says what a species bundle was made from, and what it cannot do."""

from collections.abc import Iterable, Sequence

from edge.datasets.clips import Clip
from edge.datasets.credits import credits_of
from edge.models.bundle import Manifest
from edge.training.species.calibration import Outcome
from edge.training.species.census import Count
from edge.training.species.corpus import Corpus


def new_card(
    manifest: Manifest, corpus: Corpus, counts: Sequence[Count], outcome: Outcome, has_cnn: bool, command: str
) -> str:
    models = "element HMMs and an int8 CNN, fused" if has_cnn else "element HMMs alone"
    limits = [
        "An alert says that a species was probably heard. It is no record until someone has listened.",
        "A species is known only by the sounds in its recordings. Those marked thin are missed more often.",
        "A bird that is not in the list can be taken for one that is, above all a close relative or a mimic.",
        "A faint bird behind a louder one is usually missed.",
    ]
    if not has_cnn:
        limits.append(
            "HMMs alone miss harsh calls, and mistake other sounds for birds more often than with a CNN."
        )
    if not corpus.negatives:
        limits.append("No other sounds or backgrounds were given, so the rate of false alerts is unknown.")
    return _document(
        f"# Species bundle: {manifest.name}",
        f"{len(counts)} species, named by {models}. {_region(manifest)}",
        "## Calibration",
        f"{outcome} These come from models trained without those sources, and also chose the thresholds. "
        "The models in the bundle then learnt from all the data.",
        "## Limits",
        _bullets(limits),
        "## Species",
        _table(manifest, counts),
        *_provenance(corpus, command),
    )


def extended_card(
    manifest: Manifest, corpus: Corpus, counts: Sequence[Count], base: str, base_card: str, command: str
) -> str:
    return _document(
        f"# Species bundle: {manifest.name}",
        f"The bundle {base}, with the species below added or trained anew. {_region(manifest)}",
        "They share the other species' calibration, which was not checked on them.",
        _table(manifest, counts),
        *_provenance(corpus, command),
        "---",
        "The card of the bundle that this one extends follows. Its terms apply here too.",
        base_card.strip(),
    )


def _region(manifest: Manifest) -> str:
    if (region := manifest.region) is None:
        return "It states no region, so a node reports its species anywhere."
    return (
        f"Region: {region.name} (latitude {region.south:g} to {region.north:g}, "
        f"longitude {region.west:g} to {region.east:g})."
    )


def _table(manifest: Manifest, counts: Sequence[Count]) -> str:
    rows = [
        (
            c.species,
            manifest.common_names.get(c.species, ""),
            c.clips,
            c.sources,
            round(c.seconds),
            "thin" * c.thin,
            manifest.thresholds[c.species],
        )
        for c in counts
    ]
    head = [("Species", "Common name", "Clips", "Sources", "Seconds", "Data", "Threshold"), ("---",) * 7]
    return "\n".join(
        f"| {' | '.join(str(cell).replace('|', '/') for cell in row)} |" for row in [*head, *rows]
    )


def _provenance(corpus: Corpus, command: str) -> list[str]:
    return [
        "## Licence terms",
        _terms(corpus.clips),
        "## Data and credits",
        _bullets(credits_of(corpus.clips)),
        "## Rebuild",
        f"```\n{command}\n```",
    ]


def _terms(clips: Sequence[Clip]) -> str:
    licences = [clip.extra.get("licence", "") for clip in clips]
    terms = ["The bundle is derived from the recordings below, and the code's MIT licence does not cover it."]
    if non_commercial := sum("NC" in licence for licence in licences):
        terms.append(
            f"{non_commercial} of the {len(clips)} clips are under non-commercial licences: "
            "treat the bundle as for non-commercial use only, and keep these credits with it."
        )
    if share_alike := sum("-SA" in licence for licence in licences):
        terms.append(f"{share_alike} ask that derived work be shared alike.")
    if no_derivatives := sum("-ND" in licence for licence in licences):
        terms.append(f"{no_derivatives} are marked no-derivatives.")
    vague = sum(not text or "unknown" in text or "not stated" in text or "none" in text for text in licences)
    if vague:
        terms.append(f"For {vague}, the copy used states no licence, or not which variant.")
    return " ".join(terms)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _document(*blocks: str) -> str:
    return "\n\n".join(blocks) + "\n"
