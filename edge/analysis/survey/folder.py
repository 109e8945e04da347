"""Writes a survey's folder. An earlier survey there stays whole until the new one is complete."""

import contextlib
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Self

from edge.analysis.files import SURVEY_INDEX
from edge.analysis.formats import IncidentCsv, RavenSelections, csv_line
from edge.analysis.plan import Plan
from edge.analysis.results import AnalysisOptions, FileResult
from edge.analysis.survey.activity import BoutCount, SiteHour, Subject, SurveyActivity
from edge.analysis.survey.clips import BestBouts, write_clip
from edge.analysis.survey.report import MOST_PROBLEMS, report
from edge.analysis.survey.sites import sites_of
from edge.analysis.tally import FileTally
from edge.mqtt.messages.fields import iso
from edge.system.errors import InputError
from edge.system.storage import write_atomically
from edge.system.workers import on_all_cores

REPORT = "report.html"
_FORMAT = 1
_DRAFT = ".unfinished"
_TABLES = ("detections.csv", "summary.csv", "species.csv", "effort.csv", "files.csv", "clips.csv")
_NAMES = (*_TABLES, "selections.txt", REPORT)
_COUNT_COLUMNS = (
    *Subject._fields,
    "detections",
    "bouts",
    "seconds",
    "best_confidence",
    "effort_h",
    "bouts_per_h",
)


class SurveyFolder:
    def __init__(self, folder: Path, files: Sequence[str], plan: Plan, options: AnalysisOptions) -> None:
        taken = [name for name in (*_NAMES, "clips") if (folder / name).exists()]
        if taken and not (folder / SURVEY_INDEX).exists():
            raise InputError(f"{folder / taken[0]} would be overwritten; give -o a new folder")
        self._folder, self._draft = folder, folder / _DRAFT
        self._plan, self._options = plan, options
        self._sites = sites_of(files)
        self._activity, self._best = SurveyActivity(), BestBouts()
        self._problems: list[str] = []
        self._incidents, self._raven = IncidentCsv(options.possible), RavenSelections()
        self._stack = contextlib.ExitStack()
        shutil.rmtree(self._draft, ignore_errors=True)
        (self._draft / "clips").mkdir(parents=True)
        self._stack.callback(shutil.rmtree, self._draft, ignore_errors=True)
        self._detections = self._open("detections.csv", f"site,{self._incidents.header}")
        self._selections = self._open("selections.txt", self._raven.header)
        self._files = self._open("files.csv", "site,file,time,duration_s,sound_s,status,problem")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def add(self, result: FileResult) -> None:
        site, coverage = self._sites[result.file or ""], result.scored.coverage
        status = "unreadable" if result.scored.error else "partial" if result.failed else "analysed"
        lengths = (round(result.duration_s, 3), round(coverage.live_s, 3))
        cells = (site, result.file, result.started and iso(result.started), *lengths, status, result.problem)
        print(csv_line(cells), file=self._files)
        if result.problem and len(self._problems) < MOST_PROBLEMS:
            self._problems.append(result.problem)
        if not result.scored.error:
            self._detections.writelines(
                f"{csv_line([site])},{line}\n" for line in self._incidents.lines(result)
            )
            self._selections.writelines(f"{line}\n" for line in self._raven.lines(result))
            self._activity.add(site, result)
            self._best.add(site, result)

    def finish(self, tally: FileTally) -> list[str]:
        """Returns a line for each clip that could not be cut."""
        self._write_tables()
        best = {self._draft / "clips" / name: each for name, each in self._best.named()}
        errors = on_all_cores(write_clip, list(best.items()), "Cutting clips", self._options.jobs)
        clips = {stem: each for (stem, each), error in zip(best.items(), errors, strict=True) if not error}
        self._write(
            "clips.csv",
            ("clip", "site", *Subject._fields, "confidence", "file", "start_s"),
            (
                (
                    f"clips/{stem.name}.wav",
                    each.site,
                    *each.subject,
                    each.bout.confidence,
                    each.file,
                    round(each.start_s, 3),
                )
                for stem, each in clips.items()
            ),
        )
        with (self._draft / REPORT).open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(report(self._activity, clips, self._facts(tally), self._problems))
        for table in (self._detections, self._selections, self._files):
            table.close()
        self._publish([f"{stem.name}{suffix}" for stem in clips for suffix in (".wav", ".png")])
        return [f"No clip was cut from {error}" for error in errors if error]

    def _facts(self, tally: FileTally) -> list[str]:
        models, zone = self._plan.models, self._options.zone or self._plan.site.zone
        names = [models.sounds_bundle.version, models.species_bundle.version]
        names += [models.second_opinion.model.name] if models.second_opinion else []
        return [
            str(tally),
            f"Days and hours are {f'in {zone}' if zone else 'by the clock of each recorder'}. "
            "Grey in a plot means that nothing was recorded.",
            f"The labels come from models ({', '.join(names)}). Listen to the clips before relying on one.",
            *(f"Note: {note}." for note in self._plan.notes),
        ]

    def _write_tables(self) -> None:
        activity, subjects = self._activity, self._activity.subjects
        hours = sorted(activity.effort_h, key=_in_time)
        self._write(
            "effort.csv",
            ("site", "date", "hour", "effort_h"),
            ((*hour, round(activity.effort_h[hour], 6)) for hour in hours),
        )
        by_hour = (
            (hour, subject, count) for subject in subjects for hour, count in activity.counts[subject].items()
        )
        self._write(
            "summary.csv",
            ("site", "date", "hour", *_COUNT_COLUMNS),
            (
                (*hour, *subject, *_count_cells(count, activity.effort_h.get(hour, 0)))
                for hour, subject, count in sorted(by_hour, key=lambda row: _in_time(row[0]))
            ),
        )
        effort_h = activity.effort_by(lambda hour: hour.site)
        by_site = [
            (site, *subject, *_count_cells(count, effort_h[site]))
            for subject in subjects
            for site, count in activity.counts_by(subject, lambda hour: hour.site).items()
        ]
        self._write("species.csv", ("site", *_COUNT_COLUMNS), sorted(by_site, key=lambda row: str(row[0])))

    def _open(self, name: str, header: str) -> IO[str]:
        file = self._stack.enter_context((self._draft / name).open("w", encoding="utf-8", errors="replace"))
        print(header, file=file)
        return file

    def _write(self, name: str, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
        with self._open(name, csv_line(columns)) as file:
            file.writelines(f"{csv_line(row)}\n" for row in rows)

    def _publish(self, clips: Sequence[str]) -> None:
        """Of the clips already there, only those that the index lists are removed."""
        index, target = self._folder / SURVEY_INDEX, self._folder / "clips"
        with contextlib.suppress(OSError, ValueError, KeyError):
            for name in json.loads(index.read_bytes())["clips"]:
                (target / Path(name).name).unlink(missing_ok=True)
        write_atomically(index, json.dumps({"format": _FORMAT, "clips": clips}).encode())
        target.mkdir(exist_ok=True)
        for name in (*(f"clips/{clip}" for clip in clips), *_NAMES):
            (self._draft / name).replace(self._folder / name)


def _in_time(hour: SiteHour) -> tuple[str, str, int]:
    return hour.site, str(hour.day), hour.hour or 0


def _count_cells(count: BoutCount, effort_h: float) -> Iterator[float | None]:
    yield from (count.detections, count.bouts, round(count.seconds, 1), count.best_confidence)
    yield from (round(effort_h, 6), round(count.bouts / effort_h, 3) if effort_h else None)
