import numpy as np
import pytest

from edge.analysis.plan import load_plan
from edge.audio.samples import RATE_HZ
from edge.audio.synthetic_song import SPECIES, song
from edge.config.file import Config
from edge.datasets.read import read_dataset
from edge.detectors.species.listener import SpeciesListener
from edge.evaluation.species.every_window import EveryWindow
from edge.pipeline.incidents import logit_of
from edge.pipeline.lanes import Pipeline
from edge.system.errors import InputError
from tests.detectors.species.hearing import alerts, comparable, great_tit, hear
from tests.detectors.species.large.stand_in import classifier
from tests.dsp.tracks.signals import in_chunks, scene


@pytest.fixture(scope="module")
def guided(species_bundle, birdnet):
    return SpeciesListener(species_bundle, birdnet)


@pytest.fixture(scope="module")
def foreign(shared_data):
    clips = [clip for clip in read_dataset(shared_data / "other-birds") if clip.split == "train"][:8]
    return {clip.label for clip in clips}, np.concatenate([clip.load() for clip in clips])


def changed(birdnet, **fields):
    return birdnet.model_copy(update=fields)


def test_labels_gain_the_models_animals_and_nothing_else_of_it(guided, listener):
    assert guided.labels[: len(listener.labels)] == listener.labels
    assert guided.common_names["Strix aluco"] == "Tawny Owl"
    assert guided.thresholds["Strix aluco"] == 0.8
    assert {"Lithobates catesbeianus", "Canis lupus"} <= set(guided.labels)
    assert not {"Engine", "Human vocal", "Gun", "gunshot"} & set(guided.labels)


def test_a_shared_species_keeps_its_hmm_score(guided):
    index = guided.labels.index(SPECIES)
    best = max(hear(guided, great_tit()), key=lambda each: each.logits[index])
    assert best.logits.argmax() == index
    assert best.hmm_scores[index] > 0
    assert best.hmm_scores[guided.labels.index("Strix aluco")] == -np.inf


def test_it_names_species_that_the_bundle_lacks_and_at_full_share_all_that_birdnet_does(
    guided, species_bundle, birdnet, foreign
):
    (truth, samples), alone = foreign, EveryWindow(birdnet)
    assert len(alerts(guided, samples) & truth) >= 4
    best = np.max([each.logits for each in hear(alone, samples)], axis=0)
    named = set(np.array(alone.labels)[best >= logit_of(0.8)])
    assert named and named <= alerts(SpeciesListener(species_bundle, changed(birdnet, max_share=1)), samples)


def test_the_evidence_does_not_depend_on_how_the_audio_is_cut(guided):
    samples = scene(45, [(0, 0.2 * np.resize(song(), 44 * RATE_HZ))], 0.003)
    guided.drop_savings()
    whole = hear(guided, samples)
    guided.drop_savings()
    assert comparable(in_chunks(guided, samples, range(7001, len(samples), 7001))) == comparable(whole)


def test_the_bundle_speaks_alone_where_birdnet_had_no_budget(species_bundle, birdnet):
    frugal = SpeciesListener(species_bundle, changed(birdnet, max_share=0.01))
    frugal.second_opinion.budget.balance = 0
    assert SPECIES in alerts(frugal, great_tit())
    assert frugal.second_opinion.runs == 0


def test_a_species_that_the_model_lacks_is_still_named(species_bundle, tmp_path):
    opinion = classifier(tmp_path, ["Canis lupus_Gray Wolf"], [6])
    assert alerts(SpeciesListener(species_bundle, opinion), great_tit()) == {SPECIES, "Canis lupus"}


def test_of_two_lines_for_one_species_the_surer_counts_under_the_bundles_spelling(species_bundle, tmp_path):
    opinion = classifier(tmp_path, ["turdus_merula", "turdus_merula"], [6, -9])
    assert alerts(SpeciesListener(species_bundle, opinion), scene(4, [])) == {"Turdus merula"}


def test_a_users_threat_class_is_a_threat_whatever_species_are_watched(tmp_path):
    opinion = classifier(tmp_path, ["Chainsaw_Chainsaw", "Gunshot_Gunshot"], [6, 6])
    detect = {"species": {"enabled": False}, "chainsaw": {"enabled": False}}
    plan = load_plan(Config(species={"second_opinion": opinion, "watch": []}, detect=detect))
    pipeline = Pipeline(plan.lanes())
    detections = pipeline.push(scene(4, [])[:, None], RATE_HZ) + pipeline.flush()
    assert {plan.kind_of(each.label) for each in detections} == {"gunshot"}
    assert plan.species_rules["gunshot"].quiet_s == plan.sound_rules["gunshot"].quiet_s


def test_behind_a_microphone_a_gap_brings_no_new_savings(tmp_path):
    plan = load_plan(Config(species={"second_opinion": classifier(tmp_path, ["owl"], [-9])}))
    plan.lanes(live=True)
    budget = plan.models.species.second_opinion.budget
    for _ in range(3):
        hear(plan.models.species, great_tit(5))
    assert budget.balance < budget.reserve - 2


def test_a_species_list_from_notepad_limits_the_new_labels(species_bundle, listener, tmp_path):
    listed = tmp_path / "here.txt"
    opinion = classifier(
        tmp_path, ["Strix aluco_Waldkauz", "Tyto alba_Eule", "Bubo bubo_Uhu"], [-9] * 3, species_list=listed
    )
    listed.write_bytes(b"\xef\xbb\xbfStrix aluco_Tawny Owl \r\n\r\nBubo bubo\r\n")
    assert SpeciesListener(species_bundle, opinion).labels == (*listener.labels, "Strix aluco", "Bubo bubo")
    listed.write_text("Tawny Owl\n")
    with pytest.raises(InputError, match="names no bird"):
        SpeciesListener(species_bundle, opinion)
