"""One HTML page that needs no other file, no network and no script."""

import base64
import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from html import escape
from pathlib import Path

import soundfile

from edge.analysis.survey.activity import UNDATED_STEP_S, SiteHour, Subject, SurveyActivity
from edge.analysis.survey.clips import BestBout
from edge.detectors.kinds import THREATS

MOST_PROBLEMS = 100
# Every label gets one clip, and up to three while the page stays at about 15 MB.
_MOST_CLIPS = 150
_MOST_BARS = 60
_PLOT = (440, 90)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:"


def report(
    activity: SurveyActivity,
    clips: Mapping[Path, BestBout],
    facts: Sequence[str],
    problems: Sequence[str],
) -> Iterable[str]:
    """`clips` is by path without the suffix, and `facts` are the sentences at the top."""
    subjects, style = activity.subjects, Path(__file__).with_name("report.css").read_text("utf-8")
    yield (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Acoustic survey</title><style>{style}</style><h1>Acoustic survey</h1>"
    )
    yield from (f"<p>{escape(fact)}</p>" for fact in facts)
    if problems:
        items = "".join(f"<li>{escape(problem)}</li>" for problem in problems)
        yield f"<details><summary>Problems (files.csv has them all)</summary><ul>{items}</ul></details>"
    yield "<h2>What was heard</h2>"
    yield _overview(activity, subjects) if subjects else "<p>Nothing reached its threshold.</p>"
    yield f"<h2>Effort</h2>{_sites(activity, subjects)}"
    timelines = _timelines(activity)
    yield _row(
        _bars(f"Hours of sound, by {axis.name}", axis.ticks, axis.effort_h, "effort") for axis in timelines
    )
    clips_each = max(1, min(3, _MOST_CLIPS // max(len(subjects), 1)))
    for index, subject in enumerate(subjects):
        own = sorted(
            (stem for stem in clips if clips[stem].subject == subject),
            key=lambda stem: -clips[stem].bout.confidence,
        )
        latin = f" <i>{escape(subject.label)}</i>" if subject.common_name else ""
        yield f'<h2 id="label-{index}">{escape(subject.title)}{latin}</h2>'
        plots = [
            _rates(activity, subject, axis)
            for axis in timelines
            if any(hour.day for hour in activity.counts[subject])
        ]
        yield _row(plots + _undated(activity, subject))
        yield _row(_figure(stem, clips[stem]) for stem in own[:clips_each])
    yield "</html>"


def _row(parts: Iterable[str]) -> str:
    return f'<div class="row">{"".join(parts)}</div>'


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells are HTML."""
    lines = ["".join(f"<th>{cell}</th>" for cell in head)]
    lines += ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
    return f'<div class="table"><table><tr>{"</tr><tr>".join(lines)}</tr></table></div>'


def _overview(activity: SurveyActivity, subjects: Sequence[Subject]) -> str:
    hours, rows = sum(activity.effort_h.values()), []
    for index, subject in enumerate(subjects):
        total, when = activity.total(subject), activity.counts[subject]
        rows.append(
            (
                f'<a class="{_style(subject)}" href="#label-{index}">{escape(subject.title)}</a>',
                f"{total.detections:,}",
                f"{total.bouts:,}",
                _rough(total.bouts / hours) if hours else "",
                len({hour.site for hour in when}),
                len({hour.day for hour in when if hour.day}) or "",
                f"{total.best_confidence:.2f}",
            )
        )
    return _table(("Label", "Detections", "Bouts", "Bouts an hour", "Sites", "Days", "Best confidence"), rows)


def _sites(activity: SurveyActivity, subjects: Sequence[Subject]) -> str:
    by_site = {subject: activity.counts_by(subject, lambda hour: hour.site) for subject in subjects}
    threats = [subject for subject in subjects if subject.kind in THREATS]
    dated, rows = activity.effort_by(lambda hour: (hour.site, hour.day)), []
    for site, hours in sorted(activity.effort_by(lambda hour: hour.site).items()):
        days = sorted(day for place, day in dated if place == site and day)
        species = sum(site in by_site[subject] for subject in subjects if subject.kind == "species")
        span = (days[0], days[-1]) if days else ("", "")
        counts = [by_site[threat][site].detections for threat in threats]
        rows.append((escape(site), _rough(hours), *span, species, *counts))
    head = ("Site", "Hours", "First day", "Last day", "Species", *(escape(each.title) for each in threats))
    return _table(head, rows)


class _TimeAxis:
    """Bars for the hours of the day, or for runs of days."""

    def __init__(self, activity: SurveyActivity, days: Sequence[date] = ()) -> None:
        self._first = days[0] if days else None
        if days:
            self._step = (days[-1] - days[0]).days // _MOST_BARS + 1
            starts = range(0, (days[-1] - days[0]).days + 1, self._step)
            self.name = "day" if self._step == 1 else f"{self._step} days"
            self.ticks = [str(days[0] + timedelta(start)) for start in starts]
        else:
            self.name, self.ticks = "hour of the day", [f"{hour:02}:00" for hour in range(24)]
        self.effort_h = {bar: hours for bar, hours in activity.effort_by(self.bar_of).items() if hours}

    def bar_of(self, hour: SiteHour) -> int | None:
        return (hour.day - self._first).days // self._step if self._first and hour.day else hour.hour


def _timelines(activity: SurveyActivity) -> list[_TimeAxis]:
    days = sorted({hour.day for hour in activity.effort_h if hour.day})
    return [_TimeAxis(activity), _TimeAxis(activity, days)] if days else []


def _rates(activity: SurveyActivity, subject: Subject, axis: _TimeAxis) -> str:
    counts = activity.counts_by(subject, axis.bar_of)
    rates = {bar: counts[bar].bouts / hours for bar, hours in axis.effort_h.items()}
    return _bars(f"Bouts an hour, by {axis.name}", axis.ticks, rates, _style(subject))


def _undated(activity: SurveyActivity, subject: Subject) -> list[str]:
    if subject not in activity.undated_bouts:
        return []
    steps = int(activity.undated_s / UNDATED_STEP_S)
    width, bouts = steps // _MOST_BARS + 1, Counter[int]()
    for step, count in activity.undated_bouts[subject].items():
        bouts[step // width] += count
    bars = range(steps // width + 1)
    seconds = [bar * width * UNDATED_STEP_S for bar in bars]
    ticks = [f"{each // 3600}:{each // 60 % 60:02}:{each % 60:02}" for each in seconds]
    title = "Bouts through the recordings with no start time, end to end"
    return [_bars(title, ticks, {bar: bouts[bar] for bar in bars}, _style(subject))]


def _bars(title: str, ticks: Sequence[str], values: Mapping[int | None, float], style: str) -> str:
    """Where nothing was recorded the plot is left grey, so that no effort does not look like no activity."""
    (width, height), count = _PLOT, len(ticks)
    step, top = width / count, max((value for bar, value in values.items() if bar is not None), default=0)
    shapes = [f'<rect class="unheard" width="{width}" height="{height}"/>']
    for bar, tick in enumerate(ticks):
        if bar in values:
            tall = height * values[bar] / (top or 1)
            shapes.append(
                f"<g><title>{tick}: {_rough(values[bar])}</title>"
                f'<rect class="heard" x="{bar * step:.1f}" width="{step + 0.2:.1f}" height="{height}"/>'
                f'<rect class="{style}" x="{(bar + 0.1) * step:.1f}" y="{height - tall:.1f}" '
                f'width="{0.8 * step:.1f}" height="{tall:.1f}"/></g>'
            )
        if bar % -(-count // 4) == 0:
            shapes.append(f'<text x="{bar * step:.1f}" y="{height + 15}">{tick}</text>')
    shapes.append(f'<path d="M0 0V{height}H{width}"/>')
    shapes += [f'<text class="y" x="-5" y="{y}">{text}</text>' for y, text in ((9, _rough(top)), (height, 0))]
    return (
        f'<figure><figcaption>{title}</figcaption><svg role="img" aria-label="{title}" '
        f'viewBox="-44 -2 {width + 48} {height + 22}">{"".join(shapes)}</svg></figure>'
    )


def _figure(stem: Path, best: BestBout) -> str:
    sound = io.BytesIO()
    soundfile.write(sound, *soundfile.read(io.BytesIO(stem.with_suffix(".wav").read_bytes())), format="MP3")
    picture, audio = (
        base64.b64encode(data).decode() for data in (stem.with_suffix(".png").read_bytes(), sound.getvalue())
    )
    when = f", {best.local_time:%Y-%m-%d %H:%M:%S}" if best.local_time else ""
    caption = f"{best.bout.confidence:.2f} at {best.site}{when}"
    source = f"{Path(best.file).name}, from {best.start_s:.0f} s"
    return (
        f'<figure class="clip"><img alt="Spectrogram" src="data:image/png;base64,{picture}">'
        f'<audio controls preload="none" src="data:audio/mpeg;base64,{audio}"></audio>'
        f"<figcaption>{escape(caption)}<br>{escape(source)}</figcaption></figure>"
    )


def _style(subject: Subject) -> str:
    return "threat" if subject.kind in THREATS else "wildlife"


def _rough(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
