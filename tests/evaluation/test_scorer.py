import pytest

from edge.analysis.detectors import detectors_of
from edge.analysis.scorer import Waveform
from edge.audio.samples import RATE_HZ
from edge.datasets.clips import Clip
from edge.evaluation.scorer import score_clips
from edge.system.errors import InputError


def test_each_clip_or_mix_is_a_stream_of_its_own(scene, models):
    shot, bird = Clip(scene, "gunshot", "a", start_s=14, end_s=22), Clip(scene, "bird", "a", end_s=8)
    scored = score_clips(detectors_of(models)[0], [shot, bird, Waveform(shot.load)])
    assert [
        (each.seconds, each.evidence.scores[models.sounds.labels.index("gunshot")] > 0) for each in scored
    ] == [(8, True), (8, False), (8, True)]
    windows, logits = scored[0].evidence.of_label("gunshot")
    assert windows["start"][logits.argmax()] < 4.1 * RATE_HZ < windows["end"][logits.argmax()]


def test_a_clip_that_cannot_be_read_stops_the_evaluation(models, tmp_path):
    with pytest.raises(InputError, match=r"gone\.wav"):
        score_clips(detectors_of(models)[0], [Clip(tmp_path / "gone.wav", "gunshot", "a")])
