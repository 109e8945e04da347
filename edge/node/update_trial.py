"""Trying an update before it is used. The sender does the same before it signs one."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from edge.audio.samples import RATE_HZ
from edge.config.document import read_document
from edge.config.file import Config, validated
from edge.config.layers import laid_over
from edge.detectors.evidence import Evidence
from edge.detectors.sounds.listener import SoundListener
from edge.detectors.species.listener import SpeciesListener
from edge.models.bundle import Bundle
from edge.pipeline.incidents import logit_of
from edge.system.errors import InputError

# Who the node is, what it allows and its secrets are settled on the node alone.
_LOCAL = (
    *(("allow",), ("station",), ("node", "id"), ("node", "state_dir"), ("sounds", "bundle")),
    *(("species", "bundle"), ("mqtt", "username"), ("mqtt", "password"), ("mqtt", "tls")),
)
# The demo's scene, as `soundfile.write(_SCENE, demo.scene(), RATE_HZ, "OPUS", format="OGG")` writes it.
# Synthesising it would take a node 50 MB, and keep it from listening meanwhile.
_SCENE = Path(__file__).with_name("update_trial.opus")
_THREATS_AT_S = {"gunshot": 18, "chainsaw": 26}
# The scene is synthetic, so a good model may doubt it. A deaf one gives odds far under its threshold.
_DOUBT = math.log(50)


def with_settings(config: Config, text: bytes, name: str) -> Config:
    values, origin = read_document(text, name)
    if not isinstance(values, dict):
        raise origin.error((), 'this needs "key: value" lines, as node.yaml has')
    for place in _LOCAL:
        if place[-1] in (values if len(place) == 1 else values.get(place[0]) or ()):
            raise origin.error(place, f"{'.'.join(place)} cannot be changed over the link")
    merged = validated(laid_over(config.model_dump(exclude_unset=True), values), origin)
    return config.model_copy(update={section: getattr(merged, section) for section in values})


def try_bundle(bundle: Bundle) -> Iterator[None]:
    """Play the scene to it, a second for each step, so that a node can listen in between."""
    sounds = bundle.manifest.kind == "sounds"
    listener = SoundListener(bundle) if sounds else SpeciesListener(bundle)
    evidence: list[Evidence] = []
    for samples in soundfile.blocks(_SCENE, RATE_HZ, dtype="float32"):
        yield
        evidence += listener.push(samples)
    evidence += listener.flush()
    if not evidence or any(np.isnan(each.logits).any() for each in evidence):
        raise InputError("the model gives no scores for a test scene")
    if sounds:
        for label, start_s in _THREATS_AT_S.items():
            _check_threat(bundle, listener.labels, evidence, label, start_s)


def _check_threat(
    bundle: Bundle, labels: tuple[str, ...], evidence: list[Evidence], label: str, at_s: int
) -> None:
    if label not in labels:
        raise InputError(f"the model has no {label} class, so the node would stop hearing them")
    threshold, column = logit_of(bundle.manifest.thresholds[label]), labels.index(label)
    calm_until = min(_THREATS_AT_S.values()) * RATE_HZ
    if any(each.logits[column] >= threshold for each in evidence if each.end <= calm_until):
        raise InputError(f"the model takes a breeze and a bird for a {label}")
    if all(each.logits[column] < threshold - _DOUBT for each in evidence if each.end > at_s * RATE_HZ):
        raise InputError(f"the model does not hear a loud, close {label}")
