from collections import Counter

import numpy as np
import pytest

from edge.datasets.credits import credits_of
from edge.datasets.published import fsc22_source
from edge.datasets.read import read_dataset
from edge.datasets.taxonomy import CLASSES
from edge.system.errors import InputError

RAVEN_HEADER = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\t"


def spans(clips):
    return [(clip.path.name, clip.label, clip.start_s, clip.end_s) for clip in clips]


def test_folders_name_classes_and_splits(tmp_path, wav):
    for name in ("train/axe/1.wav", "train/axe/may/2.WAV", "Test/rain/3.flac", "train/axe/._1.wav"):
        wav(name)
    (tmp_path / "README.txt").write_bytes("Forêt".encode("cp1252"))
    clips = read_dataset(tmp_path)
    assert Counter((c.label, c.split) for c in clips) == {("axe", "train"): 2, ("rain", "test"): 1}


def test_a_recording_outside_any_class_folder_is_refused(tmp_path, wav):
    wav("axe/1.wav")
    wav("loose.wav")
    with pytest.raises(InputError, match=r"loose\.wav has no label"):
        read_dataset(tmp_path)


def test_missing_and_empty_datasets_are_refused(tmp_path):
    with pytest.raises(InputError, match="no dataset at"):
        read_dataset(tmp_path / "absent")
    with pytest.raises(InputError, match="no labelled audio"):
        read_dataset(tmp_path)


def test_a_folder_of_datasets_is_not_taken_for_a_folder_of_classes(tmp_path, wav):
    for name in ("birds", "threats"):
        wav(f"{name}/1.wav").with_name("manifest.csv").write_text("path,label\n1.wav,x\n")
    with pytest.raises(InputError, match="several datasets"):
        read_dataset(tmp_path)


def test_esc50_is_read_as_published(tmp_path, wav):
    wav("ESC-50-master/audio/1-100032-A-0.wav")
    wav("ESC-50-master/audio/5-170338-A-41.wav")
    table = tmp_path / "ESC-50-master/meta/esc50.csv"
    table.parent.mkdir()
    table.write_text(
        "filename,fold,target,category,esc10,src_file,take\n"
        "1-100032-A-0.wav,1,0,dog,True,100032,A\n5-170338-A-41.wav,5,41,chainsaw,True,170338,A\n"
    )
    clips = read_dataset(tmp_path)
    assert [(c.label, c.group, c.split, c.extra["fold"]) for c in clips] == [
        ("dog", "fs100032", "train", "1"),
        ("chainsaw", "fs170338", "test", "5"),
    ]
    assert read_dataset(table) == clips
    assert credits_of(clips) == ["ESC-50 (2 clips). Credit: K. J. Piczak. Licence: CC BY-NC 3.0."]


@pytest.mark.parametrize(
    ("one", "twin", "other"),
    [
        ("17548__A.wav", "17548_B.wav", "175480_B.wav"),
        ("338026(1)__wood.wav", "338026_(2)_wood (1).wav", "338027__wood.wav"),
        ("tree-felli_07058029.wav", "felli_07058029-2.wav", "tree-felli_07058030.wav"),
        ("chainsaw 1.wav.wav", "Chainsaw_2.WAV.wav", "8 Chainsaw Pulls.wav.wav"),
    ],
)
def test_fsc22_clips_cut_from_one_recording_share_a_group(one, twin, other):
    assert fsc22_source(one) == fsc22_source(twin) != fsc22_source(other)


def test_the_full_fsc22_gives_27_classes_split_by_source(tmp_path, shared_data):
    metadata = (shared_data / "fsc22-sample/Metadata.csv").read_text()
    for folder in ("Audio Wise V1.0", "Metadata"):
        (tmp_path / folder).mkdir()
    (tmp_path / "Metadata/Metadata V1.0 FSC22.csv").write_text(metadata)
    for line in metadata.splitlines()[1:]:
        (tmp_path / "Audio Wise V1.0" / line.split(",")[-3]).touch()
    clips = read_dataset(tmp_path)
    assert Counter(clip.label for clip in clips) == dict.fromkeys(CLASSES, 75)
    test = [clip for clip in clips if clip.split == "test"]
    assert not {c.group for c in test} & {c.group for c in clips if c.split == "train"}
    assert all(10 <= n <= 25 for n in (sum(c.label == label for c in test) for label in CLASSES))


def test_a_partial_fsc22_in_another_format_is_read_with_a_warning(shared_data, caplog):
    clips = read_dataset(shared_data / "fsc22-sample/Metadata.csv")
    assert len(clips) == 48
    assert "only 48 of its 2025" in caplog.text


def test_audacity_labels_cut_their_recording(tmp_path, wav):
    wav("site.wav", seconds=8)
    wav("site2.wav")
    (tmp_path / "site.txt").write_text(
        "0,500000\t2,000000\tsilence\n\\\t100\t900\n6,000000\t6,000000\tgun shot\n7\t9\ttone\n1\t2\t\n"
    )
    clips = read_dataset(tmp_path)
    assert spans(clips) == [
        ("site.wav", "silence", 0.5, 2),
        ("site.wav", "gun shot", 4.5, 7.5),
        ("site.wav", "tone", 7, 8),
    ]
    assert np.abs(clips[0].load()).max() < 0.01 < clips[1].load().std()


def test_a_raven_selection_shown_in_two_views_is_one_clip(tmp_path, wav):
    wav("dawn.wav", seconds=4)
    table = tmp_path / "dawn.Table.1.selections.txt"
    table.write_text(
        f'{RAVEN_HEADER}Annotation\tNotes\n1\tWaveform 1\t1\t1\t2\twren\t"far\n'
        "1\tSpectrogram 1\t1\t1\t2\twren\t\n"
    )
    assert spans(read_dataset(table)) == [("dawn.wav", "wren", 1, 2)]


def test_a_raven_table_over_several_files_uses_their_own_times(tmp_path, wav):
    wav("audio/a.wav", seconds=4)
    wav("audio/b.wav", seconds=4)
    (tmp_path / "all.txt").write_text(
        f"{RAVEN_HEADER}Begin Path\tFile Offset (s)\tSpecies\n"
        "1\tS\t1\t1\t2\tD:\\field\\a.wav\t1\twren\n2\tS\t1\t6\t7.5\tD:\\field\\b.wav\t2\towl\n"
    )
    assert spans(read_dataset(tmp_path)) == [("a.wav", "wren", 1, 2), ("b.wav", "owl", 2, 3.5)]


def test_labels_are_never_given_to_a_recording_with_another_number(tmp_path, wav):
    wav("site_1_2.wav")
    wav("site_10.wav")
    (tmp_path / "site_1.txt").write_text("0\t1\twren\n")
    with pytest.raises(InputError, match="no recordings match"):
        read_dataset(tmp_path)


def test_a_real_raven_table_is_cut_to_its_recording(shared_data, caplog):
    clips = read_dataset(shared_data / "formats/Recording_1_Segment_07.Table.1.selections.txt")
    assert [clip.label for clip in clips[:3]] == ["NOCA", "WOTH", "EATO"]
    assert len(clips) == 9
    assert "after the audio's end" in caplog.text


def test_credits_say_which_labels_came_from_a_model(shared_data):
    lines = credits_of(read_dataset(shared_data / "threats"))
    assert len(lines) == 4
    assert [line.split()[0] for line in lines if "Model-labelled: 238" in line] == ["freesound.org"]
