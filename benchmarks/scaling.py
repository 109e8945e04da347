"""The species listener's cost as the bundle grows. Larger bundles repeat the shipped species."""

import argparse
import dataclasses
import tempfile
import time
from pathlib import Path

import numpy as np
import soxr

from benchmarks import inputs
from edge.audio.samples import RATE_HZ
from edge.detectors.species.listener import SpeciesListener
from edge.detectors.species.models import SpeciesModels
from edge.models.bundle import load_bundle, save_bundle, shipped


def repeated(times, folder):
    bundle = load_bundle(shipped("species"), "species")
    models, count = SpeciesModels.from_bundle(bundle), len(bundle.manifest.labels)
    labels = tuple(f"{label} {copy}" for copy in range(times) for label in bundle.manifest.labels)
    rows = [*range(count)] * times + [*range(count, len(models.cnn.bias))]
    # The copies share their original's probability, so that the same windows are chosen.
    bias = models.cnn.bias[rows] - np.log(times, dtype=np.float32) * (np.array(rows) < count)
    models = dataclasses.replace(
        models,
        hmms=dataclasses.replace(models.hmms, labels=labels, species=models.hmms.species * times),
        cnn=dataclasses.replace(models.cnn, weights=models.cnn.weights[rows], bias=bias),
    )
    update = {"labels": labels, "thresholds": dict.fromkeys(labels, 0.7)}
    return save_bundle(folder, bundle.manifest.model_copy(update=update), models.to_files(), "")


def cost_ms(listener, samples):
    began = time.process_time()
    for block in samples.reshape(-1, RATE_HZ):
        listener.push(block)
    listener.flush()
    return 1000 * (time.process_time() - began) * RATE_HZ / len(samples)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    song = inputs.makers(parser.parse_args().data, 300)["dense birdsong"]()
    samples = soxr.resample(song, inputs.RATE_HZ, RATE_HZ)
    print("| Species | ms per audio second |\n| --- | --- |")
    for times in (1, 2, 5, 10):
        with tempfile.TemporaryDirectory() as folder:
            listener = SpeciesListener(repeated(times, Path(folder)))
        best_ms = min(cost_ms(listener, samples) for _ in range(3))
        print(f"| {len(listener.labels)} | {best_ms:.2f} |")


if __name__ == "__main__":
    main()
