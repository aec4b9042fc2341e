"""How kernels are compiled, and where their machine code is kept."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.misc.appdirs import user_cache_dir

from keynodes.kernels.lanes import LANES

# No reference counting, since no kernel allocates. Fused multiply-adds, but NaN stays NaN.
_OPTIONS = {
    "no_cfunc_wrapper": True,
    "nogil": True,
    "no_rewrites": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract"},
}


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Keeps a function as LLVM code, for the kernels that call it to optimise and assemble.

    numba would do both for every function, and again for each that calls it, however indirectly.
    """

    _final_module: Any

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # which it remembers
        self._finalized = False
        # The engine needs only the variable in which numba keeps the function's environment.
        names = [one.name for one in self._final_module.global_variables if "NumbaEnv" in one.name]
        self._final_module = binding.parse_assembly(
            "".join(f'@"{name}" = common global ptr null\n' for name in names)
        )


class _PieceCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        super().__init__(typing, target, _LinkOnlyLibrary(target.codegen(), "piece"), *others)


_PIECE_OPTIONS = _OPTIONS | {
    "no_cpython_wrapper": True,
    "pipeline_class": _PieceCompiler,
}

# numba notices a change only in a kernel's own file, so the folder is named after them all.
# LANES follows the host, even where numba is told to compile for another processor.
_HERE = Path(__file__).parent
_DIGEST = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(_HERE.glob("*.py"))))
_FOLDER = f"{_DIGEST.hexdigest()[:12]}-{LANES}"
_PLACES = [numba.config.CACHE_DIR or _HERE / "__pycache__", user_cache_dir("keynodes", False)]


def kernel[Function: Callable[..., object]](function: Function) -> Function:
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


def piece[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(**_PIECE_OPTIONS)(function))


def formula[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a few lines of arithmetic into the loops that call them."""
    return cast(Function, numba.njit(forceinline=True, **_PIECE_OPTIONS)(function))
