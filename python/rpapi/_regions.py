"""Named regions, over PAPI's high-level calls."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ._library import cached, check, encode, libpapi

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def _runs_later(function: object) -> bool:
    return (
        inspect.iscoroutinefunction(function)
        or inspect.isgeneratorfunction(function)
        or inspect.isasyncgenfunction(function)
    )


class Region:
    """A context manager and a decorator, made by `region`. It has no state, so it can be reused and nested."""

    __slots__ = ("_begin", "_encoded", "_end", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self._encoded = encode(name, "a region's name")
        self._begin: Callable[[bytes], int] = libpapi().PAPI_hl_region_begin
        self._end: Callable[[bytes], int] = libpapi().PAPI_hl_region_end

    def __enter__(self) -> None:
        if code := self._begin(self._encoded):
            check(code, f"cannot begin the region {self.name!r}")

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        # A failure must not replace the program's own exception.
        if (code := self._end(self._encoded)) and kind is None:
            check(code, f"cannot end the region {self.name!r}")

    def __call__(
        self, function: Callable[Parameters, Result]
    ) -> Callable[Parameters, Result]:
        if isinstance(function, (type, staticmethod, classmethod, property)):
            raise TypeError(
                f"the region {self.name!r} decorates only functions; put it directly above a 'def'"
            )
        if _runs_later(function) or _runs_later(inspect.unwrap(function)):
            raise TypeError(
                f"the region {self.name!r} cannot decorate a generator or an async function, whose body "
                "runs after the call has returned; use 'with' around the code between its yields or awaits"
            )

        @functools.wraps(function)
        def in_region(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            with self:
                return function(*args, **kwargs)

        return in_region

    def __reduce__(self) -> tuple[Callable[[str], "Region"], tuple[str]]:
        # Dask and joblib send a decorated function to their workers with all that it refers to.
        return region, (self.name,)

    def __repr__(self) -> str:
        return f"rpapi.region({self.name!r})"


@cached
def region(name: str) -> Region:
    """Marks a part of the program, as `with region("solve"):` or as `@region("solve")`.

    `papi stat` counts the region. Without that command, PAPI_EVENTS chooses the events, and the
    report goes to the folder papi_hl_output at exit.
    """
    return Region(name)
