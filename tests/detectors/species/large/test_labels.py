import pytest

from edge.detectors.species.large.labels import read_names, reported_classes


@pytest.fixture
def labels_of(tmp_path):
    def read(*lines):
        (tmp_path / "labels.txt").write_text("\r\n".join(lines), "utf-8-sig")
        return [each.label for each in reported_classes(read_names(tmp_path / "labels.txt"))]

    return read


@pytest.mark.parametrize(
    ("lines", "labels"),
    [
        (
            ["Strix aluco_Tawny Owl hoot", "Strix aluco_Tawny Owl kewick"],
            ["Strix aluco - hoot", "Strix aluco - kewick"],
        ),
        (
            ["Strix aluco_Tawny Owl", "Strix aluco_Tawny Owl (juvenile)"],
            ["Strix aluco", "Strix aluco - juvenile"],
        ),
        (["owl_tawny", "owl_barn", "frog_common"], ["owl_tawny", "owl_barn", "frog_common"]),
        (["Owl_Tawny", "Owl_Barn", "GRGO_Great Gray Owl"], ["Owl_Tawny", "Owl_Barn", "GRGO"]),
        (["Canis lupus_Gray Wolf", "Rana temporaria_Common Frog"], ["Canis lupus", "Rana temporaria"]),
        (["Chainsaw_Chainsaw", "gun_shot", "Gunshot_Schuss"], ["chainsaw", "gunshot", "gunshot"]),
        (
            [
                "Human vocal_Menschliche Stimme",
                "Dog_Hund",
                "Noise_Lärm",
                "Homo sapiens_Mensch",
                "human_speech",
            ],
            [],
        ),
        (["idx;sci_name;com_name;class", "0;Strix aluco;Tawny Owl;Aves"], ["Strix aluco"]),
        (["inat2024_fsd50k", "Strix aluco"], ["Strix aluco"]),
    ],
)
def test_each_line_is_read_as_its_author_meant(labels_of, lines, labels):
    assert labels_of(*lines) == labels


def test_a_global_model_reports_only_species_but_classes_appended_to_it_are_the_users(labels_of):
    stock = ["Strix aluco_Waldkauz"] * 6520 + ["Gun_Schuss", "Acoustic_guitar"]
    assert set(labels_of(*stock)) == {"Strix aluco"}
    assert set(labels_of(*stock, "Chainsaw_Chainsaw", "gibbon")) == {"Strix aluco", "chainsaw", "gibbon"}
