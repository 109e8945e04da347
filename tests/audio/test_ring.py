import os

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.audio.history import History
from edge.audio.ring import SLOTS, Ring


@given(st.integers(1, 200), st.integers(0, 199))
def test_a_reader_gets_the_block_it_asked_for_or_is_told_it_is_gone(written, behind):
    memory = os.memfd_create("test")
    writer, reader = Ring(memory, 8), Ring(memory, 8)
    for index in range(written):
        writer.write(index, index.to_bytes(8))
    wanted = max(0, written - 1 - behind)
    assert reader.read(wanted) == (wanted.to_bytes(8) if written - wanted <= SLOTS else None)
    os.close(memory)


@given(st.integers(-20, 120), st.integers(0, 120))
def test_history_returns_exactly_the_span_it_holds(start, length):
    history, samples = History(1), np.arange(100, dtype=np.float32)
    for end in range(10, 101, 10):
        history.push(samples[end - 10 : end], end)
    assert list(history.between(start, start + length)) == [n for n in samples if start <= n < start + length]
