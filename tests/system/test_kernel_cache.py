import os
import subprocess
import sys

from tests.card import on_a_card

KERNEL = "import numba\n@numba.njit(cache=True)\ndef double(x):\n    return 2 * x\n"
PROGRAM = """
from edge.system.kernel_cache import made_safe
with made_safe():
    from kernel import double
    print(double(21), "loaded" if double.stats.cache_hits else "compiled")
"""


def starter(source, cache):
    (source / "kernel.py").write_text(KERNEL)
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(source)}
    return lambda: subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], env=env, text=True).strip()


def test_a_damaged_kernel_is_compiled_again(tmp_path):
    start = starter(tmp_path, tmp_path / "cache")
    assert start() == "42 compiled"
    [code], [index] = tmp_path.rglob("*.nbc"), tmp_path.rglob("*.nbi")
    # Inside the machine code, where only a checksum can see it.
    code.write_bytes(code.read_bytes().replace(b"\x7fELF", b"\x7fELG"))
    assert start() == "42 compiled"
    # As a power cut leaves it, before any checksum was recorded.
    (tmp_path / "cache/kernels.json").unlink()
    index.write_bytes(index.read_bytes()[:-9])
    assert start() == "42 compiled"


@on_a_card
def test_a_full_or_read_only_card_needs_no_cache_and_uses_the_one_that_it_has(card):
    start = starter(card.folder, card.folder / "cache")
    with card.full():
        assert start() == "42 compiled"
    start()
    with card.read_only():
        assert start() == "42 loaded"
