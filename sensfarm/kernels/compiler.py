"""The one way that sensfarm compiles a function."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from sensfarm.build import PACKAGE, source_hash

Function = TypeVar("Function", bound=Callable[..., Any])

_FOLDERS_WITH_KERNELS = ("kernels", "inference", "measures")


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and cache on disk.

    Numba notices a change only in the file that defines a kernel, not in the files that it calls into,
    so the cache's folder is named after all of them. There is no fastmath: it would let a scenario's
    last bit depend on its place in a block.
    """
    config: Any = numba.config
    users_folder = config.CACHE_DIR
    config.CACHE_DIR = str(Path(users_folder or PACKAGE / "__pycache__", source_hash(*_FOLDERS_WITH_KERNELS)))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        config.CACHE_DIR = users_folder


def inlined(function: Function) -> Function:
    """A piece of a kernel, compiled into its callers."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))
