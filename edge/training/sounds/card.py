"""The card of a sounds bundle."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from edge.datasets.taxonomy import CLASSES, PARENT_OF
from edge.models.bundle import Bundle, Manifest
from edge.models.runner import Floats
from edge.pipeline.incidents import logit_of
from edge.training.sounds.corpus import Corpus

_CARD = """\
# Forest-sound model `{name}`

An int8 network that judges the last 3 s of audio, below 7.6 kHz, twice a second. {origin}

## Labels

`chainsaw` and `gunshot` raise their own kinds of alert. Any other can be switched on as a `sound` alert.
A validation trial is a held-out clip, or a mix of one into background audio at a simulated distance.

| Label | Parent class | Training sources | Default threshold | Validation trials found |
| --- | --- | --- | --- | --- |
{rows}

FSC22 classes that this model lacks: {missing}.

## Data and credits

{fit} clips trained it, with synthesised saws, shots and microphone faults. {validation} clips from other
sources set its confidences and thresholds.

{credits}

## Licence terms

The model is derived from the recordings above, and their terms carry over to it: keep these credits with it.
If any of them is non-commercial (NC), or states no licence or not which variant, treat the model as
non-commercial too. The MIT licence of the code does not cover it.

## Region and limits

- It is tied to no region, but knows only the forests that the credits name.
  Run `forest-edge tune` on a site's own audio.
- Distance was simulated in training. Its range in metres has not been measured.
- A label with few training sources is unreliable, and a few validation trials prove little.
- Woodpeckers' drumming and fireworks can pass for gunshots, and other small engines for chainsaws.
- A short, dry shot with no tail can be missed.

## Rebuild

```sh
{command}
```
"""


def write_card(
    manifest: Manifest, corpus: Corpus, examples: Mapping[str, Floats], command: str, base: Bundle | None
) -> str:
    origin = "It was trained from scratch."
    if base:
        origin = f"It was fine-tuned from `{base.version}`, and counts only the added sources below."
    return _CARD.format(
        name=manifest.name,
        origin=origin,
        rows="\n".join(_rows(manifest, corpus, examples)),
        missing=", ".join(f"`{label}`" for label in CLASSES if label not in manifest.labels) or "none",
        fit=len(corpus.fit),
        validation=len(corpus.validation),
        credits="\n".join(f"- {line}" for line in manifest.credits),
        command=command,
    )


def _rows(manifest: Manifest, corpus: Corpus, examples: Mapping[str, Floats]) -> Iterator[str]:
    groups = defaultdict(set)
    for clip in corpus.fit:
        groups[clip.label].add(clip.group)
    for label in manifest.labels:
        threshold = manifest.thresholds[label]
        found = "no trials"
        if label in examples:
            found = f"{(examples[label] >= logit_of(threshold)).sum()} of {len(examples[label])}"
        yield f"| `{label}` | {PARENT_OF.get(label, '')} | {len(groups[label])} | {threshold} | {found} |"
