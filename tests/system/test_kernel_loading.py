import subprocess
import sys

from edge.analysis.models import Models
from edge.config.file import Config

SCRIPT = """
import sys, numba
from edge.analysis.models import Models
from edge.config.file import Config
Models.load(Config()).warm()
print(*sys.modules)
assert numba.njit(lambda n: n + 1)(1) == 2
"""


def test_cached_kernels_load_without_the_compiler_which_still_works_afterwards():
    Models.load(Config()).warm()
    modules = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split()
    assert "edge.dsp.fft" in modules
    assert not {"numba.np.linalg", "numba.np.arraymath", "scipy.linalg"} & set(modules)
