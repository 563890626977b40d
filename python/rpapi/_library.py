"""Finds and loads the C libraries, and turns their error codes into exceptions."""

import ctypes
import functools
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar, cast

EINVAL = -1
ENOMEM = -2
ENOEVNT = -7
ECNFLCT = -8
ENOEVST = -11
EMISC = -14
ENOCMP = -17

_LIB_VERSION = 21

Function = TypeVar("Function", bound=Callable[..., object])


class Error(Exception):
    """A failure of rpapi. The message gives the cause and the remedy, and `code` is PAPI's error code."""

    def __init__(self, message: str, code: int = EMISC) -> None:
        super().__init__(message)
        self.code = code


def cached(function: Function) -> Function:
    """Like `functools.lru_cache`, but type checkers still see the function's parameters."""
    return cast(Function, functools.lru_cache(maxsize=4096)(function))


@cached
def prefix() -> Path:
    """The installation that this package belongs to: the folder with `bin`, `include` and `lib`."""
    for folder in Path(__file__).resolve().parents:
        # A wheel puts it beside site-packages, and `make install` puts this package inside it.
        for candidate in (folder / "libexec/rpapi", folder):
            if (candidate / "lib/papi/libpapi-markers.so").exists():
                return candidate
    raise Error(
        f"rpapi's libraries are not installed with {Path(__file__).parent}; "
        "install the package with pip, 'make install' or 'uv --link-mode=copy', and do not move it"
    )


def _open(sonames: Iterable[str], symbol: str, file: str) -> ctypes.PyDLL:
    """A library of ours that the process has already, or else this installation's.

    Only ours has `symbol`. Calls keep the GIL, since handing it over would disturb what is measured.
    The library is private, so that a module which is linked with another PAPI is not bound to it.
    """
    for soname in sonames:
        try:
            loaded = ctypes.PyDLL(soname, os.RTLD_NOLOAD)
        except OSError:
            continue
        if hasattr(loaded, symbol):
            return loaded
    path = prefix() / "lib" / file
    try:
        return ctypes.PyDLL(str(path))
    except OSError as error:
        raise Error(f"cannot load {path}: {error}; install rpapi again") from None


@cached
def libpapi() -> ctypes.PyDLL:
    sonames = (f"libpapi.so.7.{minor}" for minor in range(4))
    library = _open(sonames, "papi_python_read", "libpapi.so")
    library.PAPI_strerror.restype = ctypes.c_char_p
    library.PAPI_get_component_info.restype = ctypes.c_void_p
    return library


@cached
def libsde() -> ctypes.PyDLL:
    library = _open(["libsde.so.1"], "sde_extension", "libsde.so")
    library.papi_sde_init.restype = ctypes.c_void_p
    library.papi_sde_get_counter_handle.restype = ctypes.c_void_p
    return library


@cached
def has_papis_libsde() -> bool:
    """Whether libpapi reads PAPI's own libsde, which gives -1 for the events that are in ours. Call after `libsde`."""
    return not hasattr(ctypes.PyDLL("libsde.so.1", os.RTLD_NOLOAD), "sde_extension")


def initialized() -> ctypes.PyDLL:
    """libpapi, ready for events. C code in the process may have shut it down since the last call."""
    library = libpapi()
    # A tool may name a software-defined event before its counter is made, if libsde is there.
    libsde()
    if not library.PAPI_is_initialized():
        version = library.PAPI_get_opt(_LIB_VERSION, None) & ~0xFFFF
        check(library.PAPI_library_init(version), "cannot start the PAPI library")
    return library


def check(code: int, what: str, repeated: str = "") -> int:
    """Gives the result of a call of libpapi, or raises its error, less a start that `what` says already."""
    if code >= 0:
        return code
    library, room = libpapi(), ctypes.create_string_buffer(2048)
    length = library.papi_python_cause(code, room, len(room))
    cause = room.raw[:length] or library.PAPI_strerror(code)
    text = cause.decode(errors="replace").removeprefix(repeated)
    raise Error(f"{what}: {text}", code)


def encode(text: str, what: str) -> bytes:
    """Text as a C string."""
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"{what} {text!r} holds a NUL character; remove it")
    return text.encode(errors="backslashreplace")
