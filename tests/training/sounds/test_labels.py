import pytest

from edge.system.errors import InputError
from edge.training.sounds.labels import gather


@pytest.mark.parametrize(
    ("merge", "labels"),
    [(False, ["crickets", "gunshot", "insects", "my_pump"]), (True, ["gunshot", "insect", "my_pump"])],
)
def test_labels_are_spelt_as_forest_classes_and_merged_only_on_request(class_folders, merge, labels):
    data = class_folders(dict.fromkeys(["Gun Shot", "crickets", "insects", "My pump", "Background"], 500))
    assert gather([data], [], [], merge).labels() == ["background", *labels]


def test_a_relabelled_dataset_takes_one_label_and_is_split_by_source(class_folders):
    corpus = gather([], [], [("BirdChirping", class_folders({"wren": 4000, "owl": 400}))], False)
    fit, validation = (part.clips() for part in corpus.split(0.25, 0))
    assert corpus.labels() == ["bird_chirping"]
    assert (len(fit), len(validation)) == (6, 2)
    assert not {clip.group for clip in fit} & {clip.group for clip in validation}


def test_test_clips_are_never_trained_on(class_folders):
    with pytest.raises(InputError, match="nothing to train on"):
        gather([class_folders({"test/axe": 500})], [], [], False)


def test_one_file_can_be_left_out_by_its_stem(class_folders):
    data = class_folders({"axe": 500})
    next(data.rglob("*.wav")).rename(data / "axe" / "unmarked_shot.wav")
    every, kept = (gather([data], [], [], False, ignore).clips() for ignore in ((), ["unmarked_shot"]))
    assert [clip.path.stem for clip in set(every) - set(kept)] == ["unmarked_shot"]
