"""Performance counters for Python programs, on the PAPI library of rpapi.

>>> with rpapi.count("page-faults", "task-clock") as counts:
...     data = bytearray(1 << 24)
>>> counts["page-faults"]
4097

The manual is in share/doc/rpapi/docs/python.md, below the folder that `prefix()` gives.
"""

from ._events import Event, events
from ._library import Error, prefix
from ._regions import Region, region
from ._reports import load
from ._sde import Counter, Gauge
from ._sets import Counts, EventSet, count

__version__ = "0.2.0"

__all__ = [
    "Counter",
    "Counts",
    "Error",
    "Event",
    "EventSet",
    "Gauge",
    "Region",
    "count",
    "events",
    "load",
    "prefix",
    "region",
]
