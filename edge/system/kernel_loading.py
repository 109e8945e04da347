"""Loading this package's cached kernels without numba's compiler.

Before it reads a cached kernel, numba imports all that it could ever compile, and SciPy's linear algebra.
That is a quarter of the start-up, and 20 MB. Our kernels need only its allocator. One that is not cached is
compiled as ever.
"""

from typing import Any

from numba.core.caching import Cache
from numba.core.runtime.nrt import rtsys

_load_with_compiler: Any = Cache.load_overload


def leave_compiler_unloaded() -> None:
    Cache.load_overload = _load  # type: ignore[method-assign, assignment]


def _load(cache: Any, signature: Any, context: Any) -> Any:
    # These names are numba's private ones. Should they go, loading is slow again, but works.
    if hasattr(cache, "_load_overload") and getattr(cache, "_py_func", cache).__module__.startswith("edge."):
        rtsys.initialize(context)
        return cache._load_overload(signature, context)
    return _load_with_compiler(cache, signature, context)
