"""Software-defined events: a Python library's own numbers, exported through libsde.

libsde keeps or reads the numbers itself and never calls Python, because tools read them from
signal handlers, from other threads, and after the interpreter has ended.
"""

import ctypes
import operator
from collections.abc import Callable

from ._library import EINVAL, ENOMEM, Error, encode, libsde

_DELTA = 0x00
_INSTANT = 0x10
_DOUBLE = 0x2

# By event: the address of its variable. libsde would keep a first registration without saying so.
_gauges: dict[str, int] = {}


class _Exported:
    def __init__(self, library: str, name: str, description: str) -> None:
        self._arguments = (library, name, description)
        self.event = f"sde:::{library}::{name}"
        """The name under which tools count it."""
        self._name = encode(name, "an event's name")
        self._description = encode(description, "a description")
        handle = libsde().papi_sde_init(encode(library, "a library's name"))
        self._library = ctypes.c_void_p(handle)

    def _registered(self, code: int) -> None:
        if code == 0 and self._description:
            describe = libsde().papi_sde_describe_counter
            code = describe(self._library, self._name, self._description)
        if code == ENOMEM:
            raise MemoryError(f"cannot export {self.event}")
        if code:
            raise Error(
                f"cannot export {self.event}: the library's name and the event's must not be empty, must "
                "have at most 1,015 bytes together, and must not name an event of another kind",
                code,
            )

    def __reduce__(self) -> tuple[type["_Exported"], tuple[str, str, str]]:
        return type(self), self._arguments

    def __repr__(self) -> str:
        return f"rpapi.{type(self).__name__}{self._arguments[:2]!r}"


class Counter(_Exported):
    """An integer that a library adds to, from any thread. Tools see its growth as sde:::LIBRARY::NAME.

    It lasts as long as the process, and the same two names give the same counter again.
    """

    def __init__(self, library: str, name: str, description: str = "") -> None:
        super().__init__(library, name, description)
        self._handle = ctypes.c_void_p()
        self._increment: Callable[..., int] = libsde().papi_sde_inc_counter
        create = libsde().papi_sde_create_counter
        code = create(self._library, self._name, _DELTA, ctypes.byref(self._handle))
        self._registered(code)

    def add(self, amount: int = 1) -> None:
        """Adds a whole number."""
        amount = operator.index(amount)
        if not -(1 << 63) <= amount < 1 << 63:
            raise OverflowError(f"{self.event} has 64 bits, too few for {amount}")
        if code := self._increment(self._handle, ctypes.c_longlong(amount)):
            raise Error(f"{self.event} has been unregistered; make it again", code)


class Gauge(_Exported):
    """A float that a library sets, such as a residual. Tools see its latest value as sde:::LIBRARY::NAME.

    It starts at 0 and lasts as long as the process, and the same two names give the same gauge again.
    """

    def __init__(self, library: str, name: str, description: str = "") -> None:
        super().__init__(library, name, description)
        is_taken = libsde().papi_sde_get_counter_handle(self._library, self._name)
        if is_taken and self.event not in _gauges:
            self._registered(EINVAL)
        address = _gauges.get(self.event) or _lasting_double()
        self._value = ctypes.c_double.from_address(address)
        register = libsde().papi_sde_register_counter
        variable = ctypes.c_void_p(address)
        self._registered(
            register(self._library, self._name, _INSTANT, _DOUBLE, variable)
        )
        _gauges[self.event] = address

    def set(self, value: float) -> None:
        """Replaces the value."""
        self._value.value = value


def _lasting_double() -> int:
    """The address of a double that outlasts the interpreter, since `papi stat` reads it at exit."""
    calloc = ctypes.PyDLL(None).calloc
    calloc.restype = ctypes.c_void_p
    address: int | None = calloc(ctypes.c_size_t(1), ctypes.c_size_t(8))
    if not address:
        raise MemoryError
    return address
