"""From files to thresholds, with a listener whose confidence is the audio's peak level."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from edge.analysis.scorer import Detector
from edge.audio.files import Recording
from edge.audio.samples import RATE_HZ
from edge.detectors.evidence import Evidence
from edge.evaluation.thresholds import Timeline
from edge.pipeline.incidents import logit_of
from edge.pipeline.lanes import Lane, Pipeline
from edge.pipeline.rules import Rule
from edge.system.errors import InputError
from edge.tuning.goal import parse_goal
from edge.tuning.recordings import score_recordings
from edge.tuning.targets import TunedLabel
from edge.tuning.tune import tune
from edge.tuning.verdicts import Verdicts, read_verdicts

VERDICTS = """\
path,label,group,verdict,alert_label,confidence,node,time
,background,a,FALSE,chainsaw,0.62,ridge,2027-03-01T00:00:00Z
clips/b.opus,chainsaw,b,real,chainsaw,0.97,ridge,2027-03-02T00:00:00.000Z
,background,c,false,gunshot,0.7,river,2027-03-11T01:00:00+01:00
"""


class LevelListener:
    labels = ("other", "chainsaw")
    position = 0
    pushes = 0  # over all instances

    def push(self, samples):
        start, self.position = self.position, self.position + len(samples)
        LevelListener.pushes += 1
        logits = np.array([9, logit_of(max(float(samples.max()), 1e-6))], np.float32)
        return [Evidence(start, self.position, start, logits)]

    def flush(self):
        self.position = 0
        return []


@pytest.fixture
def target():
    detector = Detector(LevelListener, "levels")
    return TunedLabel("chainsaw", "Chainsaw", parse_goal("1 a week"), detector, Rule(0.5, quiet_s=3), 0.5)


def thresholds(tuning):
    return {keys[1]: value for keys, value in tuning.changes.items() if keys[2] == "threshold"}


def record(path, levels):
    """One second of tone for each level."""
    path.parent.mkdir(exist_ok=True)
    tone = np.sin(2 * np.pi * np.arange(RATE_HZ) / 24)
    soundfile.write(path, np.concatenate([level * tone for level in levels]), RATE_HZ)
    return path


@pytest.mark.parametrize("hits", [1, 3])
@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.8])
def test_replay_finds_the_incidents_that_the_node_would(tmp_path, target, hits, threshold):
    path = record(tmp_path / "a.wav", np.random.default_rng(1).random(80) ** 4)
    rule = Rule(threshold, hits=hits, within_s=6, quiet_s=3)
    pipeline = Pipeline([Lane(LevelListener(), {"chainsaw": rule})])
    with Recording(path) as recording:
        detections = [d for frames in recording.blocks() for d in pipeline.push(frames, RATE_HZ)]
    ends = [d for d in detections + pipeline.flush() if d.phase == "end"]
    replayed = Timeline(score_recordings([path], [target])[0]["chainsaw"], rule).incidents(threshold)
    assert [i.end - i.start for i in replayed] == [d.end - d.start for d in ends]
    assert ends


def test_suspects_are_listed_answered_and_tuned_on_without_listening_again(tmp_path, target):
    site, out = tmp_path / "site", tmp_path / "site/tuning"
    record(site / "a.wav", [0.01] * 5 + [0.905] + [0.01] * 9 + [0.605])
    first = tune([target], [site, site / "a.wav"], Verdicts(), out)
    assert thresholds(first) == {"Chainsaw": 0.61}
    assert "Too short to support this wish: that takes 21 days of listening, and this is 16" in first.text
    assert "Possibly real: 1 alert" in first.text
    assert (out / "chainsaw.png").stat().st_size

    sheet, pushes = out / "suspects.csv", LevelListener.pushes
    header, surest, other = sheet.read_text("utf-8-sig").splitlines()
    clip, rate_hz = soundfile.read(out / surest.split(",")[0])
    assert np.abs(clip).argmax() // rate_hz == 3
    sheet.write_text("\n".join([header, surest.replace(",,", ",No,"), other]).replace(",", ";"))
    for _ in range(2):  # the answer outlives the rewriting of the sheet
        assert thresholds(tune([target], [site], Verdicts(), out)) == {"Chainsaw": 0.91}
    assert LevelListener.pushes == pushes
    assert len(sheet.read_text().splitlines()) == 3


def test_the_possible_threshold_is_tuned_to_its_own_rate_and_stays_below_the_sure_one(tmp_path, target):
    record(tmp_path / "a.wav", [0.01] * 5 + [0.305] + [0.01] * 9)
    target = replace(target, rule=replace(target.rule, possible_threshold=0.2), possible_default=0.2)
    tuning = tune([target], [tmp_path], Verdicts(), tmp_path / "out", possible_goal=parse_goal("1 an hour"))
    assert tuning.changes == {("detect", "Chainsaw", "possible_threshold"): 0.31}


def test_an_incident_with_several_clips_is_one_verdict(tmp_path):
    header, row = VERDICTS.splitlines()[:2]
    (tmp_path / "manifest.csv").write_text(f"{header},incident\n{row},7\n{row},7\n{row},8\n")
    assert len(read_verdicts(tmp_path).items) == 2


def test_broken_and_silent_files_are_named_and_prove_nothing(tmp_path, target):
    record(tmp_path / "site/dead.wav", [0] * 9)
    (tmp_path / "site/empty.wav").touch()
    with pytest.raises(InputError, match="none of the recordings holds any sound"):
        tune([target], [tmp_path / "site"], Verdicts(), tmp_path / "out")
    record(tmp_path / "site/good.wav", [0.01] * 4)
    text = tune([target], [tmp_path / "site"], Verdicts(), tmp_path / "out").text
    assert all(words in text for words in ("dead.wav is completely silent", "empty.wav", "in 4 seconds"))


def test_verdicts_cover_the_exports_days_for_each_of_their_nodes(tmp_path, target):
    (tmp_path / "manifest.csv").write_text(VERDICTS)
    assert read_verdicts(tmp_path).hours == 2 * 240
    assert read_verdicts(tmp_path, "ridge", days=30).hours == 720
    tuning = tune([target], [], read_verdicts(tmp_path, "ridge"), tmp_path / "out")
    assert thresholds(tuning) == {"Chainsaw": 0.63}
    assert "Detected, of 1 real ones from your site: 1 -> 1" in tuning.text
    with pytest.raises(InputError, match="--all-nodes"):
        read_verdicts(tmp_path, "valley")


@pytest.mark.parametrize(("old", "new"), [("FALSE", "maybe"), ("0.62", "62"), ("2027-03-01T", "01/03/2027 ")])
def test_a_verdict_that_cannot_be_read_names_its_line(tmp_path, old, new):
    (tmp_path / "manifest.csv").write_text(VERDICTS.replace(old, new))
    with pytest.raises(InputError, match="line 2"):
        read_verdicts(tmp_path)
