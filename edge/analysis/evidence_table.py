"""What one listener said of one recording, in a form that can be stored and judged by any rule."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge.audio.samples import Floats
from edge.detectors.evidence import Evidence
from edge.pipeline.incidents import Detection, Incidents, logit_of
from edge.pipeline.rounds import TimedEvidence, rounds_of
from edge.pipeline.rules import Rule

Rows = NDArray[np.void]

WINDOW_ROW = np.dtype(
    [("start", "<i8"), ("end", "<i8"), ("onset", "<i8"), ("judged", "<i8"), ("band_hz", "<f4", 2)]
)
"""Sample indices. The audio had reached `judged` before the listener spoke. A band may be NaN."""
LOGIT_ROW = np.dtype([("window", "<i4"), ("label", "<i4"), ("logit", "<f4"), ("hmm_score", "<f4")])
ROUND_ROW = np.dtype([("window", "<i8"), ("onset", "<i8")])


@dataclass(frozen=True, eq=False)
class EvidenceTable:
    """Only logits over the scorer's floor are kept, with their windows: a large model has thousands."""

    labels: tuple[str, ...]
    windows: Rows
    entries: Rows
    """`LOGIT_ROW`s, in the order of their windows."""
    rounds: Rows
    """`ROUND_ROW`s, likewise: the shots that were timed in each window."""
    scores: Floats
    """Each label's highest logit, whatever the floor; minus infinity where there was no opinion."""
    hmm_scores: Floats

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """From consecutive segments of a recording."""
        if len(parts) == 1:
            return parts[0]
        before = np.cumsum([0, *(len(part.windows) for part in parts[:-1])], dtype=np.int32)

        def renumbered(rows: list[Rows]) -> Rows:
            joined = np.concatenate(rows)
            joined["window"] += before.repeat([len(each) for each in rows])
            return joined

        return cls(
            parts[0].labels,
            np.concatenate([part.windows for part in parts]),
            renumbered([part.entries for part in parts]),
            renumbered([part.rounds for part in parts]),
            np.max([part.scores for part in parts], axis=0),
            np.max([part.hmm_scores for part in parts], axis=0),
        )

    @property
    def logits(self) -> Floats:
        """Shape (windows, labels); minus infinity under the floor."""
        logits = np.full((len(self.windows), len(self.labels)), -np.inf, np.float32)
        logits[self.entries["window"], self.entries["label"]] = self.entries["logit"]
        return logits

    def of_label(
        self, label: str, least_logit: float = -math.inf, within: tuple[int, int] | None = None
    ) -> tuple[Rows, Floats]:
        """The windows in which a label reached `least_logit`, and its logit in each.

        `within` gives the samples between which they must end.
        """
        entries = self.entries[self.entries["label"] == self.labels.index(label)]
        entries = entries[entries["logit"] >= np.float32(least_logit)]
        if within:
            ends = self.windows["end"][entries["window"]]
            entries = entries[(within[0] <= ends) & (ends <= within[1])]
        return self.windows[entries["window"]], entries["logit"]

    def detections(self, rules: Mapping[str, Rule]) -> list[Detection]:
        """What the node's incident stage makes of it, as if the audio were playing."""
        limits = np.full(len(self.labels), np.inf, np.float32)
        for column in np.bincount(self.entries["label"]).nonzero()[0]:
            if rule := rules.get(self.labels[column]):
                limits[column] = logit_of(rule.lowest_threshold)
        hits = self.entries[self.entries["logit"] >= limits[self.entries["label"]]]
        if not len(hits):
            return []
        # The stage is told only of the labels that were hit, which for a large model are few.
        columns, hits["label"] = np.unique(hits["label"], return_inverse=True)
        labels = [self.labels[column] for column in columns]
        incidents, detections = Incidents(labels, {label: rules[label] for label in labels}), []
        for judged, evidence in self._evidence(hits, len(labels)):
            detections += incidents.push([], judged) + incidents.push([evidence], judged)
        return detections + incidents.flush()

    def _evidence(self, hits: Rows, labels: int) -> Iterator[tuple[int, Evidence]]:
        indices, firsts = np.unique(hits["window"], return_index=True)
        spans = np.searchsorted(self.rounds["window"], [indices, indices + 1]).T
        for index, rows, span in zip(indices, np.split(hits, firsts[1:]), spans, strict=False):
            start, end, onset, judged, (low_hz, high_hz) = self.windows[index].item()
            logits, hmm_scores = np.full((2, labels), -np.inf, np.float32)
            logits[rows["label"]], hmm_scores[rows["label"]] = rows["logit"], rows["hmm_score"]
            band_hz = None if math.isnan(low_hz) else (float(low_hz), float(high_hz))
            rounds = tuple(self.rounds["onset"][slice(*span)].tolist())
            yield judged, TimedEvidence(start, end, onset, logits, hmm_scores, band_hz, rounds=rounds)


class EvidenceCollector:
    """Builds a table from a listener's stream."""

    def __init__(self, labels: tuple[str, ...], floor_logit: float) -> None:
        self._labels = labels
        self._floor = max(np.float32(floor_logit), np.finfo(np.float32).min)
        self._scores, self._hmm_scores = np.full((2, len(labels)), -np.inf, np.float32)
        self._windows: list[tuple[int, int, int, int, tuple[float, float]]] = []
        self._kept: list[tuple[NDArray[np.intp], Floats, Floats]] = []
        self._rounds: list[tuple[int, int]] = []
        self._no_scores = np.full(len(labels), -np.inf, np.float32)

    def push(self, evidence: Evidence, offset: int, judged: int) -> None:
        """`offset` is where in the recording the listener's sample 0 lies."""
        hmm_scores = self._no_scores
        np.fmax(self._scores, evidence.logits, out=self._scores)
        if evidence.hmm_scores is not None:
            hmm_scores = evidence.hmm_scores
            np.fmax(self._hmm_scores, hmm_scores, out=self._hmm_scores)
        if len(kept := (evidence.logits >= self._floor).nonzero()[0]):
            self._rounds += [(len(self._windows), onset + offset) for onset in rounds_of(evidence)]
            times = (evidence.start + offset, evidence.end + offset, evidence.onset + offset, judged)
            self._windows.append((*times, evidence.band_hz or (math.nan, math.nan)))
            self._kept.append((kept, evidence.logits[kept], hmm_scores[kept]))

    def table(self) -> EvidenceTable:
        counts = [len(kept) for kept, _, _ in self._kept]
        entries = np.empty(sum(counts), LOGIT_ROW)
        entries["window"] = np.arange(len(counts)).repeat(counts)
        for name, columns in zip(
            ("label", "logit", "hmm_score"), zip(*self._kept, strict=True), strict=False
        ):
            entries[name] = np.concatenate(columns)
        windows, rounds = np.array(self._windows, WINDOW_ROW), np.array(self._rounds, ROUND_ROW)
        return EvidenceTable(self._labels, windows, entries, rounds, self._scores, self._hmm_scores)
