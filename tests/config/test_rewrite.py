import pytest

from edge.config.file import load_config
from edge.config.rewrite import write_settings
from edge.system.errors import InputError

FULL = """\
# Ridge, north side
node:
    id: 007      # painted on the box
detect:
    # Raised after the storm
    chainsaw:
        threshold: 0.8   # was 0.7
        quiet_s: 60
    gunshot: {hits: 2}
# The end
"""


@pytest.fixture
def rewritten(tmp_path):
    def rewrite(text, thresholds):
        path = tmp_path / "node.yaml"
        path.write_bytes(text.encode())
        write_settings(path, {("detect", key, "threshold"): value for key, value in thresholds.items()})
        return path.read_bytes().decode()

    return rewrite


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_only_the_thresholds_change(rewritten, saved):
    expected = (
        FULL.replace("0.8 ", "0.93 ")
        .replace("{hits", "{threshold: 0.5, hits")
        .replace("detect:\n", "detect:\n    Strix aluco:\n      threshold: 0.6\n")
    )
    assert rewritten(saved(FULL), {"chainsaw": 0.93, "gunshot": 0.5, "Strix aluco": 0.6}) == saved(expected)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        "---\n# only a comment\n",
        "node: {id: a}  # flow\n",
        "  node:  # indented\n    id: a\n",
        "detect: {}  # empty\n",
        "detect:  # nothing yet\n  # chainsaw:\nnode:\n  id: a\n",
        "detect:\n  chainsaw:  # nothing yet\n  gunshot:\n    threshold:  # later\n",
        "detect: {chainsaw: {threshold: '0.2'}}  # quoted\n",
        "detect:\n  chainsaw:\n    listen:  # days\n      - 06:00-18:00\n",
    ],
)
def test_any_layout_gets_its_thresholds_and_keeps_its_comments(rewritten, tmp_path, text):
    new = rewritten(text, {"chainsaw": 0.9, "gunshot": 0.95})
    detect = load_config(tmp_path / "node.yaml").detect
    assert (detect["chainsaw"].threshold, detect["gunshot"].threshold) == (0.9, 0.95)
    assert all(line[line.index("#") :] in new for line in text.splitlines() if "#" in line)


def test_an_entry_shared_through_an_anchor_is_left_for_the_user(rewritten, tmp_path):
    text = "detect:\n  chainsaw: &both\n    threshold: 0.8\n  gunshot: *both\n"
    with pytest.raises(InputError, match=r"(?s)by hand.*threshold: 0\.9"):
        rewritten(text, {"chainsaw": 0.9})
    assert (tmp_path / "node.yaml").read_text() == text
