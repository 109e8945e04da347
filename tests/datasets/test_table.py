import pytest

from edge.datasets.table import read_table


@pytest.mark.parametrize(
    "text",
    [
        "id,start_s,notes; misc\na,1.5,x\n",
        "id;start_s;notes, misc\na;1,5;x\n",
        '"id";"start_s";"a, b, c, d"\n"a";"1,5";"x"\n',
        "Notes, with commas; and more\nid\tstart_s\tit's 'odd', this\na\t1.5\t\"x\n",
        "id|start_s\n|s\n-|-\na|1.5\n",
    ],
)
def test_the_separator_is_the_headers_own_and_rows_of_units_are_no_data(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    rows = read_table(tmp_path / "t.csv", ["id", "start_s"])
    assert [(row.text("id"), row.number("start_s")) for row in rows] == [("a", 1.5)]


def test_a_table_may_have_one_column(tmp_path):
    (tmp_path / "t.csv").write_text("id\na\nb\n")
    assert [row.text("id") for row in read_table(tmp_path / "t.csv", ["id"])] == ["a", "b"]
