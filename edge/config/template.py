"""The commented YAML file that `init` writes, with the shipped models' own labels and thresholds."""

import textwrap
from pathlib import Path
from string import Template

from edge.detectors.kinds import THREATS
from edge.models.bundle import load_bundle, shipped


def commented_yaml() -> str:
    sounds, species = (load_bundle(shipped(kind), kind).manifest for kind in ("sounds", "species"))
    return Template(Path(__file__).with_name("template.yaml").read_text("utf-8")).substitute(
        {threat: round(sounds.thresholds[threat], 4) for threat in THREATS},
        **{f"possible_{kind}": f"{sounds.possible_thresholds.get(kind, 1):.4g}" for kind in THREATS},
        sounds=_comment([label for label in sounds.labels if label not in THREATS]),
        species=_comment(list(species.labels)),
        region=species.region.name if species.region else "its region",
    )


def _comment(labels: list[str]) -> str:
    unbroken = ", ".join(label.replace(" ", "\0") for label in labels)
    return textwrap.fill(unbroken, 100, initial_indent="  #   ", subsequent_indent="  #   ").replace(
        "\0", " "
    )
