"""Event sets and their values."""

import contextlib
import ctypes
import struct
import weakref
from collections.abc import Callable, Iterator, Mapping

from ._library import (
    ECNFLCT,
    EINVAL,
    ENOEVNT,
    ENOEVST,
    Error,
    check,
    encode,
    has_papis_libsde,
    initialized,
)

_NULL = -1
_RUNNING = 2
_GRANUL = 7
_GRN_PROC = 2
# More than a PAPI_option_t takes, in ints.
_OPTION_SIZE = 128

# The kinds of value of src/capi/src/python.rs, and one of our own. 0 is an integer.
_FLOAT = 1
_HIDDEN = -1
_NO_VALUE = {
    _HIDDEN: (
        "PAPI's own libsde was loaded first, and does not have it; check its spelling, and make Python's "
        "counters before you import the module that uses that library",
        ENOEVNT,
    ),
    2: ("no library has registered it; check its spelling", ENOEVNT),
    3: ("it never had a counter; count for longer, or fewer events", ECNFLCT),
}

# For each event, its kind and its 64 bits.
Raw = Mapping[str, tuple[int, int]]


class Counts(Mapping[str, int | float]):
    """Values by the names under which their events were given.

    Asking for an event that has no value, such as a software-defined one that no library has
    registered, raises `Error`.
    """

    def __init__(self, names: tuple[str, ...], read: Callable[[], Raw]) -> None:
        self._names = names
        self._read = read

    def __getitem__(self, name: str) -> int | float:
        kind, bits = self._read()[name]
        if kind in _NO_VALUE:
            cause, code = _NO_VALUE[kind]
            raise Error(f"{name} has no value: {cause}", code)
        if kind == _FLOAT:
            return float(struct.unpack("d", struct.pack("q", bits))[0])
        return bits

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        def shown(name: str) -> str:
            try:
                return repr(self[name])
            except Error:
                return "<no value>"

        return "{" + ", ".join(f"{name!r}: {shown(name)}" for name in self) + "}"

    def __reduce__(self) -> tuple[Callable[[Raw], "Counts"], tuple[Raw]]:
        return _fixed, (self._read(),)

    def _keep(self, stop: Callable[[], Raw]) -> None:
        """Takes the final values. A failure waits until one is asked for, which a forked child may never do."""
        try:
            final = stop()
            self._read = lambda: final
        except Error as error:
            message, code = str(error), error.code

            def fail() -> Raw:
                raise Error(message, code)

            self._read = fail


def _fixed(raw: Raw) -> Counts:
    return Counts(tuple(raw), lambda: raw)


def _destroy(library: ctypes.PyDLL, handle: int, shutdowns: int) -> None:
    if library.papi_python_shutdowns() != shutdowns:
        return
    state = ctypes.c_int()
    if library.PAPI_state(handle, ctypes.byref(state)) == 0 and state.value & _RUNNING:
        library.PAPI_stop(handle, None)
    library.PAPI_cleanup_eventset(handle)
    library.PAPI_destroy_eventset(ctypes.byref(ctypes.c_int(handle)))


class EventSet:
    """Events that are started, read and stopped together. `with` closes the set at the end.

    It counts the thread that starts it, or with `all_threads` every thread of the process. With
    `multiplex` it takes more events than the CPU has counters, and their values are estimates.
    """

    def __init__(
        self, *events: str, all_threads: bool = False, multiplex: bool = False
    ) -> None:
        self._library = library = initialized()
        self._names: tuple[str, ...] = ()
        handle = ctypes.c_int(_NULL)
        check(
            library.PAPI_create_eventset(ctypes.byref(handle)),
            "cannot create an event set",
        )
        self._handle = handle.value
        self._shutdowns: int = library.papi_python_shutdowns()
        self._close = weakref.finalize(
            self, _destroy, library, handle.value, self._shutdowns
        )
        # The program's own exit handlers may still read the set.
        self._close.atexit = False  # type: ignore[misc]
        try:
            if all_threads:
                option = (ctypes.c_int * _OPTION_SIZE)(0, handle.value, _GRN_PROC)
                check(library.PAPI_set_opt(_GRANUL, option), "cannot count all threads")
            if multiplex:
                check(library.PAPI_set_multiplex(handle), "cannot multiplex")
            for event in events:
                self.add(event)
        except BaseException:
            self.close()
            raise

    @property
    def events(self) -> tuple[str, ...]:
        """The names of the events, in the order in which they were added."""
        return self._names

    def add(self, event: str) -> None:
        """Adds an event to a stopped set, by any name that `papi list` or `events` shows."""
        name = encode(event, "an event's name")
        code = self._library.PAPI_add_named_event(self._open_handle(), name)
        check(code, f"cannot count {event!r}", repeated=f'event "{event}": ')
        self._names += (event,)

    def start(self) -> None:
        """Starts counting from zero."""
        handle = self._handle_with_events()
        check(self._library.PAPI_start(handle), "cannot start the event set")

    def read(self) -> Counts:
        """The values since the start or the last reset. Counting goes on."""
        return _fixed(self._read(stop=False))

    def reset(self) -> None:
        """Counts on from zero."""
        handle = self._open_handle()
        check(self._library.PAPI_reset(handle), "cannot reset the event set")

    def stop(self) -> Counts:
        """Stops counting, and gives the values."""
        return _fixed(self._read(stop=True))

    def close(self) -> None:
        """Stops the set if it runs, and frees its counters."""
        self._close()

    def __enter__(self) -> "EventSet":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError("an EventSet cannot be copied or pickled; make another one")

    def __repr__(self) -> str:
        return f"rpapi.EventSet({', '.join(map(repr, self._names))})"

    def _open_handle(self) -> int:
        if not self._close.alive:
            raise Error("the event set is closed; make a new one", ENOEVST)
        if self._library.papi_python_shutdowns() != self._shutdowns:
            cause = "C code in this process has called PAPI_shutdown"
            raise Error(f"the event set is gone: {cause}; make a new one", ENOEVST)
        return self._handle

    def _handle_with_events(self) -> int:
        if not self._names:
            raise Error("the event set is empty; name at least one event", EINVAL)
        return self._open_handle()

    def _read(self, stop: bool) -> Raw:
        handle, size = self._handle_with_events(), len(self._names)
        values, kinds = (ctypes.c_longlong * size)(), (ctypes.c_uint8 * size)()
        code = self._library.papi_python_read(handle, stop, values, kinds, size)
        check(code, f"cannot {'stop' if stop else 'read'} the event set")
        raw = dict(zip(self._names, zip(kinds, values)))
        if has_papis_libsde():
            absent = (
                name for name in raw if name.startswith("sde:::") and raw[name][1] == -1
            )
            raw |= dict.fromkeys(absent, (_HIDDEN, 0))
        return raw


@contextlib.contextmanager
def count(
    *events: str, all_threads: bool = False, multiplex: bool = False
) -> Iterator[Counts]:
    """Counts events in a `with` block. The options are those of `EventSet`.

    Inside the block the mapping gives the values so far. Afterwards it keeps the final ones, also
    if an exception has ended the block.
    """
    with EventSet(*events, all_threads=all_threads, multiplex=multiplex) as running:
        counts = Counts(running.events, lambda: running._read(stop=False))
        running.start()
        try:
            yield counts
        finally:
            counts._keep(lambda: running._read(stop=True))
