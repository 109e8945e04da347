"""`edge.analyze`."""

import os
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from datetime import tzinfo
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.analysis.files import expand
from edge.analysis.plan import load_plan
from edge.analysis.results import AnalysisOptions, FileDetection, analyse
from edge.analysis.segments import Waveform
from edge.analysis.settings import hearing_all, time_zone
from edge.audio.files import check_shape
from edge.config.document import Origin
from edge.config.file import Config, load_config, validated
from edge.system.errors import InputError
from edge.system.memory import collector_paused

PathName = str | os.PathLike[str]


class RecordingWarning(UserWarning):
    """A recording is damaged or cannot be read, or something is not being listened for."""


def analyze(
    paths: PathName | Iterable[PathName] | NDArray[Any],
    config: PathName | dict[str, Any] | None = None,
    *,
    rate_hz: int | None = None,
    possible: bool = False,
    hear_all: bool = False,
    timezone: str | tzinfo | None = None,
    cache: PathName | bool = True,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Iterator[FileDetection]:
    """The threats and birds in recordings: one detection for each incident, file by file.

    Nothing is read until the first is asked for. A bad file gives a `RecordingWarning` and the rest
    go on; `InputError` is raised for bad arguments or settings, and if no file at all could be read.

    Args:
        paths: Files and folders, or an array of samples with one or two axes.
        config: A YAML settings file, or the same keys as a dict.
        rate_hz: An array's sample rate.
        possible: Also give possible threats.
        hear_all: Let the large bird model hear every window, not only its budget.
        timezone: For start times that name none. The default is `node.timezone`.
        cache: Whether to keep and reuse the models' scores, or a folder for them.
        jobs: Processes to use, one a core by default. With an executor, the number of its workers.
        executor: Does the work instead of local processes. Its workers must see the same paths.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}; it must be 1 or more")
    if isinstance(config, dict):
        settings = validated(config, Origin("config"))
    else:
        settings = load_config(None if config is None else Path(config))
    zone = time_zone(timezone) if isinstance(timezone, str) else timezone
    options = AnalysisOptions(
        possible, zone, cache if isinstance(cache, bool) else Path(cache), jobs, executor
    )
    recordings: Iterable[str | Waveform]
    if isinstance(paths, np.ndarray) and paths.dtype.kind not in "UO":
        recordings = [_waveform(paths, rate_hz)]
    elif rate_hz is not None:
        raise InputError("rate_hz is for a NumPy array of samples; a file gives its own rate")
    else:
        recordings = _files([paths] if isinstance(paths, str | os.PathLike) else paths)
    return _detections(recordings, hearing_all(settings) if hear_all else settings, options)


def _files(paths: Iterable[Any]) -> Iterator[str]:
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"{type(path).__name__} is no path; give samples as analyze(array, rate_hz=...)")
        yield from expand([os.fspath(path)])


def _waveform(samples: NDArray[Any], rate_hz: int | None) -> Waveform:
    if rate_hz is None:
        raise InputError("an array needs its sample rate, as in analyze(samples, rate_hz=48000)")
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError(f"an array of {samples.dtype} with shape {samples.shape} is not audio")
    if samples.ndim == 2 and samples.shape[0] < samples.shape[1]:  # Channels first, as librosa gives them.
        samples = samples.T
    try:
        check_shape(round(rate_hz), samples.size // len(samples))
    except ValueError as error:
        raise InputError(f"the array: {error}") from None
    return Waveform(samples, round(rate_hz))


def _detections(
    recordings: Iterable[str | Waveform], config: Config, options: AnalysisOptions
) -> Iterator[FileDetection]:
    with collector_paused():
        plan = load_plan(config)
        if options.executor is None:
            plan.models.warm()  # Or each worker would load the kernels for itself.
    any_read, first_error = False, None
    for note in plan.notes:
        warnings.warn(note, RecordingWarning, stacklevel=2)
    with closing(analyse(recordings, plan, options)) as results:
        for result in results:
            if result.problem:
                warnings.warn(result.problem, RecordingWarning, stacklevel=2)
            any_read, first_error = any_read or not result.scored.error, first_error or result.scored.error
            yield from result.detections
    if first_error and not any_read:
        raise InputError(first_error)
