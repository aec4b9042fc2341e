"""How kernels are compiled, and where their machine code is kept."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# No reference counting, since no kernel allocates. Fused multiply-adds, but NaN stays NaN.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}

# numba notices a change only in a kernel's own file, so the folder is named after them all.
_HERE = Path(__file__).parent
_DIGEST = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(_HERE.glob("*.py"))))
_CACHE = Path(numba.config.CACHE_DIR or _HERE / "__pycache__") / _DIGEST.hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, once an install."""
    compiled = numba.njit(**_OPTIONS)(function)
    configured, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    with suppress(RuntimeError):  # no folder is writable: compile in every process instead
        compiled.enable_caching()
    numba.config.CACHE_DIR = configured
    return cast(Function, compiled)


def piece(function: Function) -> Function:
    """Compile a function that only kernels call."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def formula(function: Function) -> Function:
    """Compile a few lines of arithmetic into the loops that call them."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **options)(function))
