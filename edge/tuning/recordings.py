"""A site's recordings, scored once for every threshold."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from edge.analysis.files import expand
from edge.analysis.scorer import Excerpt, score
from edge.audio.samples import RATE_HZ
from edge.evaluation.thresholds import LabelScores
from edge.pipeline.incidents import logit_of
from edge.system.errors import InputError
from edge.system.progress import Bar
from edge.tuning.targets import TunedLabel

# One floor for all labels and runs, so that the scorer's cache serves them all.
_FLOOR_LOGIT = -6.0


def find_recordings(paths: Iterable[Path], leave_out: Path) -> list[Path]:
    """Each recording once, however often it is named; none from the folder `leave_out`."""
    found = dict.fromkeys(Path(file).resolve() for file in expand(map(str, paths)))
    if missing := [path for path in found if not path.exists()]:
        raise InputError(f"there is no recording or folder at {missing[0]}")
    return [path for path in found if not path.is_relative_to(leave_out.resolve())]


def score_recordings(
    paths: Sequence[Path], targets: Sequence[TunedLabel]
) -> tuple[dict[str, list[LabelScores]], list[str]]:
    """Each target's scores, by label, and a line about each faulty file."""
    detectors = list(dict.fromkeys(target.detector for target in targets))
    floor = min(_FLOOR_LOGIT, *(logit_of(target.lowest) for target in targets))
    scores: dict[str, list[LabelScores]] = {target.label: [] for target in targets}
    faults = []
    with Bar("Listening", len(paths)) as bar:
        results = score(map(Excerpt, paths), detectors, floor_logit=floor, on_progress=bar.advance)
        for path, result in zip(paths, results, strict=True):
            heard = result.coverage
            if result.error:
                faults.append(f"Left out {result.error}")
                continue
            if heard.damage:
                faults.append(f"{path}: {heard.damage}; what could be read was used")
            elif not heard.live_s:
                faults.append(f"{path} is completely silent, and does not count as listening time")
            started_s = result.stamp.timestamp() if result.stamp else None
            for target in targets:
                hits = result.tables[detectors.index(target.detector)].of_label(target.label)
                length = round(heard.end_s * RATE_HZ)
                scores[target.label].append(LabelScores(*hits, length, heard.live_s, path, started_s))
    return scores, faults
