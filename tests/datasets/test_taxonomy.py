import pytest

from edge.datasets.taxonomy import CLASSES, PARENTS, class_of, label_of


def test_27_classes_stand_under_six_parents():
    assert (len(CLASSES), len(PARENTS)) == (27, 6)
    assert all(class_of(name) == name for name in CLASSES)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("WingFlaping", "wing_flapping"),
        ("hand_saw", "handsaw"),
        ("Gun shot", "gunshot"),
        ("crickets", "insect"),
    ],
)
def test_other_datasets_names_map_to_classes(label, expected):
    assert class_of(label) == label_of(label) == expected


def test_look_alikes_and_new_classes_keep_their_own_names():
    assert class_of("explosion") is class_of("machine") is None
    assert label_of("Quad Bike") == "quad_bike"
