"""How kernels are compiled, and where their machine code is kept."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

import numba
from numba.misc.appdirs import user_cache_dir

from keynodes.kernels.lanes import LANES

Function = TypeVar("Function", bound=Callable[..., object])

# No reference counting, since no kernel allocates. Fused multiply-adds, but NaN stays NaN.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}

# numba notices a change only in a kernel's own file, so the folder is named after them all.
# LANES follows the host, even where numba is told to compile for another processor.
_HERE = Path(__file__).parent
_DIGEST = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(_HERE.glob("*.py"))))
_FOLDER = f"{_DIGEST.hexdigest()[:12]}-{LANES}"
_PLACES = [numba.config.CACHE_DIR or _HERE / "__pycache__", user_cache_dir("keynodes", False)]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, once an install.

    If no place is writable, it is compiled in every process.
    """
    compiled, config = numba.njit(**_OPTIONS)(function), numba.config
    configured = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    # numba's own second choices would leave out our folder's name.
    config.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"
    for place in _PLACES:
        config.CACHE_DIR = str(Path(place, _FOLDER))
        with suppress(RuntimeError):
            compiled.enable_caching()
            break
    config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = configured
    return cast(Function, compiled)


def piece(function: Function) -> Function:
    """Compile a function that only kernels call."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def formula(function: Function) -> Function:
    """Compile a few lines of arithmetic into the loops that call them."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **options)(function))
