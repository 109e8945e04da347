import pytest

from benchmarks.refresh import FIGURES, PAGE, with_figures

TABLE = "| Run | Count |\n| --- | --- |\n| Lost | 0 |\n"


def test_a_new_run_replaces_the_old_and_two_runs_are_refused():
    page = "Before\n<!-- benchmarks.damage -->\n{}<!-- end -->\nAfter\n"
    assert with_figures(page.format("old\n"), "damage", TABLE) == page.format(TABLE)
    with pytest.raises(ValueError, match="twice"):
        with_figures(page.format("old\n"), "damage", 2 * TABLE)


def test_each_benchmark_has_one_run_on_the_page():
    page = PAGE.read_text()
    for found in FIGURES.finditer(page):
        assert with_figures(page, found["name"], found["figures"]) == page
