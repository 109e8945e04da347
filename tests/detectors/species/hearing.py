"""Reading a listener's verdict on some audio."""

import numpy as np

from edge.audio.samples import RATE_HZ
from edge.audio.synthetic_song import song
from edge.pipeline.incidents import logit_of
from tests.dsp.tracks.signals import scene


def great_tit(seconds=12, at_s=2, noise=0.003):
    return scene(seconds, [(at_s, 0.2 * song()[: (seconds - at_s) * RATE_HZ])], noise)


def hear(listener, samples):
    return listener.push(np.asarray(samples, np.float32)) + listener.flush()


def best_logits(listener, samples):
    logits = np.full(len(listener.labels), -np.inf)
    for evidence in hear(listener, samples):
        logits = np.maximum(logits, evidence.logits)
    return dict(zip(listener.labels, logits, strict=True))


def alerts(listener, samples):
    best = best_logits(listener, samples)
    return {label for label, logit in best.items() if logit >= logit_of(listener.thresholds[label])}


def comparable(evidence):
    return [(each.start, each.end, each.onset, each.logits.tolist(), each.band_hz) for each in evidence]
