import numpy as np
import pytest

from edge.detectors.species.cnn import Cnn
from edge.training.species.rehearsal import SpeciesRehearsal


@pytest.mark.parametrize("multi_label", [True, False])
def test_a_new_species_takes_its_song_from_the_rival_that_it_resembles(multi_label):
    rng = np.random.default_rng(0)
    centres = 2 * rng.normal(size=(4, 32))
    centres[3] = centres[0] + rng.normal(size=32)
    *old, new, unseen = (centre + rng.normal(size=(300, 32)) for centre in centres[[0, 1, 2, 3, 3]])
    cnn = Cnn(b"", centres[:3] / 10, -(centres[:3] ** 2).sum(axis=1) / 15, multi_label)
    rehearsal = SpeciesRehearsal(list("abc"), np.vstack(old), np.repeat(list("abc"), 300))
    cnn, rehearsal = rehearsal.teach(cnn, "d", 1, SpeciesRehearsal(["d"], new, np.repeat("d", 300)))

    def named(embeddings):
        logits = embeddings @ cnn.weights.T + cnn.bias
        return (logits > 0 if multi_label else logits == logits.max(axis=1, keepdims=True)).mean(axis=0)

    assert rehearsal.classes == list("adbc")
    assert named(unseen) == pytest.approx([0, 1, 0, 0], abs=0.1)
    assert named(old[0]) == pytest.approx([1, 0, 0, 0], abs=0.1)
