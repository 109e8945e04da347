import numpy as np

from edge.evaluation.species.figures import Ranking, Share, alert_shares, misnamed, species_rows
from edge.evaluation.species.verdicts import Verdict

SPECIES = ("a", "b", "c")


def verdict(labels, scores, incidents=""):
    return Verdict(tuple(labels), labels, 10, np.float32(scores), -np.float32(scores), tuple(incidents))


VERDICTS = [
    verdict("a", [3, 1, 0], "aab"),
    verdict("b", [2, 1, 0], "a"),
    verdict("c", [-np.inf] * 3),
    verdict("ac", [2, 1, 3], "c"),
]


def test_top_k_counts_each_bird_and_gives_silence_no_credit():
    assert Ranking.of(VERDICTS, SPECIES).top == Share(3, 5)


def test_alerts_are_counted_once_for_a_recording_and_species():
    assert alert_shares(VERDICTS) == (Share(2, 5), Share(2, 4))
    assert misnamed(VERDICTS) == Share(2, 4)


def test_the_table_has_each_species_own_counts():
    ranking = Ranking.of(VERDICTS, SPECIES)
    rows = species_rows(VERDICTS, dict.fromkeys(SPECIES, 5), ranking, ranking)
    counts = [(row.recordings, row.top_1, row.alerted, row.wrong_alerts) for row in rows]
    assert counts == [(2, 2, 1, 1), (1, 0, 0, 1), (2, 1, 1, 0)]
