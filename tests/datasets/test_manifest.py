import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.audio.samples import RATE_HZ
from edge.datasets.read import read_dataset
from edge.datasets.table import read_table
from edge.system.errors import InputError

CLEAN = """\
path,label,group,split,start_s,end_s,credit
a/é.wav,chainsaw,ridge,train,0.5,2.25,"Åberg, P."
a/b.wav,chainsaw,ridge,train,,,
c.wav,chainsaw,river,test,1,,
"""
SEMICOLONS = CLEAN.replace(",", ";").replace('"Åberg; P."', "Åberg, P.")


@pytest.fixture
def read(tmp_path, wav):
    for name in ("a/é.wav", "a/b.wav", "c.wav"):
        wav(name, seconds=4)

    def read(text, encoding="utf-8"):
        (tmp_path / "manifest.csv").write_bytes(text.encode(encoding))
        return read_dataset(tmp_path)

    return read


def test_every_column_is_read(read, tmp_path):
    first, whole, last = read(CLEAN)
    assert (first.path, first.label, first.group) == (tmp_path / "a/é.wav", "chainsaw", "ridge")
    assert (first.start_s, first.end_s, first.extra) == (0.5, 2.25, {"credit": "Åberg, P."})
    assert [clip.split for clip in (first, whole, last)] == ["train", "train", "test"]
    assert [len(clip.load()) / RATE_HZ for clip in (first, whole, last)] == pytest.approx([1.75, 4, 3])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + SEMICOLONS.replace("0.5", "0,5").replace("2.25", "2,250"),
        SEMICOLONS.replace(";", "\t"),
        "Recordings, spring\n\n" + CLEAN + ",,,,,,\nTotal,,,,1.5,2.25,\n# checked\n",
        CLEAN.replace("path,label", "File Name , Class").replace("start_s", "Start (s)"),
        CLEAN.replace("a/", "a\\").replace("é", "e\u0301"),
        CLEAN.replace("b.wav,chainsaw,ridge,train", "b.wav, Chainsaw.\u00a0,RIDGE,Validation"),
        CLEAN.replace("\n", ",\n").replace("0.5", "5E-1").replace("2.25", "2.25 s"),
        CLEAN + ",background,ridge,,,,\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c.wav", "d.wav", 'line 4: there is no file "d.wav"'),
        ("c.wav,chainsaw", "c.wav,", "line 4 has no label"),
        ("c.wav,chainsaw", "c.wav,chainsaw\0", "line 4 holds an invisible"),
        ("test", "tset", 'line 4: split is "tset"'),
        ("0.5", "nan", 'line 2: start_s is "nan"'),
        ("0.5", "3", "line 2: start_s must be"),
        ("0.5", "0,5", "line 2 has more cells"),
        ("2.25", '"2,250"', "two ways"),
        ('P."', "P.", "check its quotes"),
        ("label", "sound", "header row with the columns path, label"),
        ("credit", "Label", 'two columns are named "label"'),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused_with_the_way_out(read, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(CLEAN, encoding)


def test_without_groups_the_stretches_of_one_file_stay_together(read):
    one, two, other = read("path,label,start_s\nc.wav,a,0\nc.wav,b,1\na/b.wav,a,0\n")
    assert one.group == two.group != other.group


def test_a_stretch_after_the_end_of_its_file_is_an_error(read):
    with pytest.raises(InputError, match="no audio"):
        read("path,label,start_s\nc.wav,a,9\n")[0].load()


@given(
    st.lists(st.text('ab,;\t"|é ', min_size=1).map(lambda text: f"x{text}x"), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, notes, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("path", "note"), *(("p", n) for n in notes)])
    assert [row.cells["note"] for row in read_table(path, ["path", "note"])] == notes
