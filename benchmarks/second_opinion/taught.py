"""Species taught from 10 `train` clips, and the node at its default budget on their `test` recordings.

The birds are taught under other names, so no output of theirs counts, though BirdNET's embedding was trained
on these birds. It has no class for ESC-50's animals. Each is told from the other cases' recordings, and from
forest that it was not taught with.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.second_opinion import inputs
from benchmarks.second_opinion.measure import System, share
from edge.audio.samples import RATE_HZ
from edge.datasets.clips import TEST, TRAIN
from edge.detectors.species.large.model import LargeModel
from edge.evaluation.species.field import average_precision
from edge.training.teach import teach

CLIPS = 10
BIRDS = 12
ANIMALS = ("cat", "cow", "frog", "pig", "sheep")
HEARD_S = 15


def measure(data, bundle, folder):
    train, test = (
        inputs.labelled(data / "birds", split)
        + [clip for clip in inputs.labelled(data / "esc50", split) if clip.label in ANIMALS]
        for split in (TRAIN, TEST)
    )
    counts = Counter(clip.label for clip in train if clip.label not in ANIMALS)
    cases = [*(label for label, _ in counts.most_common(BIRDS)), *ANIMALS]
    model, site = (
        LargeModel(inputs.birdnet()),
        [clip.path for clip in inputs.labelled(data / "forests", TRAIN)],
    )
    files, began = [folder / f"{at}.json" for at in range(len(cases))], time.process_time()
    for label, file in zip(cases, files, strict=True):
        clips = inputs.shuffled([clip.path for clip in train if clip.label == label], 0)[:CLIPS]
        # Under another name, neither BirdNET's output nor the bundle's can help.
        file.write_text(teach(model, f"taught {label}", label, clips, site).taught.model_dump_json())
    print(f"Teaching takes {(time.process_time() - began) / len(cases):.1f} s of CPU")
    system = System("taught", bundle, taught=files)
    columns = [system.labels.tolist().index(f"taught {label}") for label in cases]
    test = [clip for clip in test if clip.label in cases]
    scores = system.scores([clip.load()[: HEARD_S * RATE_HZ] for clip in test])[0][:, columns]
    truth, named = np.equal.outer([clip.label for clip in test], cases), scores >= system.limits[columns]
    for title, part in (("birds", slice(BIRDS)), ("ESC-50 animals", slice(BIRDS, None))):
        true, said = truth[:, part], named[:, part]
        each = [average_precision(*pair) for pair in zip(scores[:, part].T, true.T, strict=True)]
        print(
            f"{len(each)} {title}: mean AP {np.mean(each):.2f} ({min(each):.2f} to {max(each):.2f}), "
            f"named {share((said & true).sum(), true.sum())}, "
            f"others named {share((said & ~true).sum(), (~true).sum())}"
        )
    forest = [clip.load() for clip in inputs.labelled(data / "forests", TEST)[::4]]
    false = system.scores(forest)[0][:, columns] >= system.limits[columns]
    print(f"{len(forest)} clips, {sum(map(len, forest)) / RATE_HZ / 60:.0f} min: {false.sum()} false")


if __name__ == "__main__":
    arguments = inputs.parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(arguments.data, arguments.bundle, Path(scratch))
