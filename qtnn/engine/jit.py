"""How every kernel is compiled. Importing this imports numba, so small jobs must not."""

from contextlib import suppress
from typing import Any

import numba
import numba.extending
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

intrinsic: Any = numba.extending.intrinsic
"""Decorates a function that writes LLVM code. Kernels call it without its first argument."""

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},  # NaN and infinity keep their meaning
}


class _Cache(FunctionCache):
    """numba's own first imports its whole compiler and SciPy, for 0.4 s, to load machine code."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Any) -> Any:
    """Decorates a function that is compiled once, cached on disk, and runs without the GIL."""
    compiled = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
        compiled._cache = _Cache(function)
    return compiled


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, given: builder.ctpop(given[0])


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """Of a word that is not 0."""
    never_zero = ir.IntType(1)(1)
    return word(word), lambda context, builder, signature, given: builder.cttz(given[0], never_zero)
