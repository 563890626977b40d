"""The list of events."""

import ctypes
from collections.abc import Iterator
from typing import NamedTuple

from ._library import ENOCMP, ENOEVNT, Error, check, initialized

_PRESETS = -0x80000000
_USER_EVENTS = -0x40000000
_NATIVE_EVENTS = 0x40000000
_ENUM_NEXT = 0
_ENUM_FIRST = 1


class Event(NamedTuple):
    """An event. `name` is what `count` and `EventSet` take, and `unit` is empty for a plain count."""

    name: str
    component: str
    unit: str
    description: str


class _Component(ctypes.Structure):
    """The start of PAPI_component_info_t."""

    _fields_ = (
        ("name", ctypes.c_char * 128),
        ("texts", ctypes.c_char * 384),
        ("disabled_reason", ctypes.c_char * 1024),
        ("disabled", ctypes.c_int),
    )


class _Info(ctypes.Structure):
    """The part of PAPI_event_info_t that all sonames share, and room for the rest."""

    _fields_ = (
        ("code", ctypes.c_uint),
        ("symbol", ctypes.c_char * 1024),
        ("label", ctypes.c_char * 64),
        ("description", ctypes.c_char * 1024),
        ("component", ctypes.c_int),
        ("unit", ctypes.c_char * 64),
        ("rest", ctypes.c_char * 32768),
    )


def _codes(library: ctypes.PyDLL, family: int, component: int) -> Iterator[int]:
    code, step = ctypes.c_int(family), _ENUM_FIRST
    while not (
        status := library.PAPI_enum_cmp_event(ctypes.byref(code), step, component)
    ):
        yield code.value
        step = _ENUM_NEXT
    if status != ENOEVNT:
        check(status, "cannot list the events")


def _component(library: ctypes.PyDLL, index: int) -> _Component:
    address = library.PAPI_get_component_info(index)
    if not address:
        raise Error(
            "cannot list the events: the process lacks memory or file descriptors"
        )
    return _Component.from_address(address)


def events(component: str | None = None) -> list[Event]:
    """The events of this machine and this process: the presets that can be counted, then the native events.

    `component` keeps those of one component, such as "perf_event" or "sde".
    """
    library = initialized()
    components = [
        _component(library, index) for index in range(library.PAPI_num_components())
    ]
    names = [each.name.decode() for each in components]
    if component is not None and component not in names:
        known = ", ".join(names)
        raise Error(f"there is no component {component!r}; choose from {known}", ENOCMP)

    codes = [
        code
        for family in (_PRESETS, _USER_EVENTS)
        for code in _codes(library, family, 0)
        if library.PAPI_query_event(code) == 0
    ]
    for index, (name, each) in enumerate(zip(names, components)):
        if name == component and each.disabled:
            reason = each.disabled_reason.decode(errors="replace")
            raise Error(f"the component {name} is disabled: {reason}", each.disabled)
        if component in (None, name) and not each.disabled:
            codes += _codes(library, _NATIVE_EVENTS, index)

    found, info = [], _Info()
    for code in codes:
        status = library.PAPI_get_event_info(code, ctypes.byref(info))
        check(status, "cannot describe an event")
        name, unit, description = (
            text.decode(errors="replace")
            for text in (info.symbol, info.unit, info.description)
        )
        found.append(Event(name, names[info.component], unit, description))
    return [event for event in found if component in (None, event.component)]
