from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.audio.samples import RATE_HZ
from edge.audio.synthetic_song import SPECIES
from edge.datasets.read import read_dataset
from edge.detectors.species.features import WINDOW
from edge.detectors.species.listener import SpeciesListener
from edge.detectors.species.models import SpeciesModels
from edge.system.errors import InputError
from tests.detectors.species.hearing import alerts, best_logits, comparable, great_tit, hear
from tests.dsp.tracks.signals import in_chunks

TIME_S = np.arange(8 * RATE_HZ) / RATE_HZ
NOISE = np.random.default_rng(0).normal(size=len(TIME_S))


@pytest.mark.parametrize("noise", [0.0003, 0.003, 0.03])
def test_the_demo_song_raises_its_species_and_no_other(listener, noise):
    assert alerts(listener, great_tit(noise=noise)) == {SPECIES}


def test_evidence_says_when_where_and_how_the_hmms_scored(listener):
    index = listener.labels.index(SPECIES)
    first = next(each for each in hear(listener, great_tit()) if each.logits[index] > 0)
    assert first.start <= first.onset < first.end
    assert first.onset / RATE_HZ == pytest.approx(2, abs=0.1)
    assert 3000 < first.band_hz[0] < first.band_hz[1] < 5500
    assert first.hmm_scores[index] > 0


def test_a_live_stream_gets_its_evidence_within_ten_seconds(listener):
    evidence = listener.push(great_tit())
    listener.flush()
    assert max(each.logits.max() for each in evidence) > 0


@settings(max_examples=8)
@given(st.lists(st.integers(0, 26 * RATE_HZ), max_size=12))
def test_any_chunking_gives_the_same_evidence(listener, cuts):
    samples = great_tit(26, at_s=16)  # across the seam of the audio ring
    assert comparable(in_chunks(listener, samples, cuts)) == comparable(hear(listener, samples))


def test_flush_forgets_the_stream(species_bundle, listener):
    hear(listener, great_tit(9, at_s=0))
    fresh = SpeciesListener(species_bundle)
    assert comparable(hear(listener, great_tit())) == comparable(hear(fresh, great_tit()))


def test_thirty_decibels_quieter_in_16_bits_is_as_sure(listener):
    quiet = np.round(great_tit() * 10 ** (-30 / 20) * 2**15) / 2**15
    loud = best_logits(listener, great_tit())[SPECIES]
    assert best_logits(listener, quiet)[SPECIES] == pytest.approx(loud, abs=0.3)


@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(TIME_S[:0], id="nothing"),
        pytest.param(NOISE[:1], id="one sample"),
        pytest.param(0 * TIME_S, id="zeros"),
        pytest.param(0 * TIME_S + 0.5, id="constant"),
        pytest.param(TIME_S % 1 == 0, id="clicks"),
        pytest.param(np.sign(np.sin(2 * np.pi * 50 * TIME_S)), id="clipped hum"),
        pytest.param(0.1 * NOISE, id="white noise"),
        pytest.param(0.1 * NOISE * (TIME_S % 2 > 1), id="drop-outs"),
        pytest.param(np.sin(2 * np.pi * 4000 * TIME_S) * (TIME_S % 1 < 0.5) + 0.01 * NOISE, id="beeps"),
    ],
)
def test_a_faulty_microphone_is_no_bird(listener, samples):
    assert alerts(listener, samples) == set()


def test_half_a_second_of_song_is_scored(listener):
    assert np.isfinite(best_logits(listener, great_tit(1, at_s=0)[: RATE_HZ // 2])[SPECIES])


def test_a_bird_is_not_named_in_the_noise_that_follows_it(listener):
    samples = great_tit(24)
    samples[14 * RATE_HZ : 22 * RATE_HZ] += 0.1 * NOISE * (TIME_S % 1 < 0.2)
    later = [each.logits.max() for each in hear(listener, samples) if each.start > 12 * RATE_HZ]
    assert later
    assert max(later) < 0


@pytest.mark.parametrize("species", ["Cisticola juncidis", "Corvus corone", "Columba palumbus"])
def test_high_harsh_and_low_voices_all_raise_alerts(listener, shared_data, species):
    clips = [c for c in read_dataset(shared_data / "birds") if c.label == species and c.split == "train"]
    assert sum(species in alerts(listener, clip.load()[: 10 * RATE_HZ]) for clip in clips[:4]) >= 2


def test_frogs_and_insects_raise_nothing(listener, shared_data):
    clips = [c for c in read_dataset(shared_data / "esc50") if c.label in ("frog", "crickets", "insects")]
    assert [clip.path.name for clip in clips[::8] if alerts(listener, clip.load())] == []


@pytest.mark.parametrize(("change", "message"), [({"format": 3}, "upgrade"), ({"fusion": {}}, "damaged")])
def test_a_newer_or_damaged_bundle_is_refused(species_bundle, change, message):
    manifest = species_bundle.manifest
    changed = manifest.model_copy(update={"settings": manifest.settings | change})
    with pytest.raises(InputError, match=message):
        SpeciesListener(replace(species_bundle, manifest=changed))


def test_the_classes_of_a_format_1_bundle_share_a_softmax(species_bundle):
    manifest, window = species_bundle.manifest, np.float32(NOISE[:WINDOW])
    older = manifest.model_copy(update={"settings": manifest.settings | {"format": 1}})
    models = SpeciesModels.from_bundle(replace(species_bundle, manifest=older))
    assert models.cnn.probabilities(window).sum() == pytest.approx(1)
    assert models.to_settings()["format"] == 1
    assert SpeciesModels.from_bundle(species_bundle).cnn.probabilities(window).sum() != pytest.approx(1)


def test_the_shipped_bundle_has_48_named_european_species(species_bundle, listener):
    assert len(listener.labels) == 48
    assert set(listener.common_names) == set(listener.thresholds) == set(listener.labels)
    assert species_bundle.manifest.region.contains(46.7, 6.3)
    assert not species_bundle.manifest.region.contains(5.0, 117.8)
