"""usage: pool.py LIBPAPI START_METHOD

Four workers of a pool end 20 calls of a region between them.
"""

import ctypes
import multiprocessing
import sys

papi = ctypes.CDLL(sys.argv[1])


def task(_):
    assert papi.PAPI_hl_region_begin(b"task") == 0
    assert papi.PAPI_hl_region_end(b"task") == 0


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[2]).Pool(4) as pool:
        pool.map(task, range(20), chunksize=1)
