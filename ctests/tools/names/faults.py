"""Touches known numbers of fresh pages from known lines, for `papi record -e minor-faults@1`."""

import ctypes
import mmap
import multiprocessing
import sys
import threading

native = ctypes.CDLL("./libcallback.so")
Callback = ctypes.CFUNCTYPE(None)


def touch(pages):
    memory = mmap.mmap(-1, pages * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    for page in range(pages):
        memory[page * mmap.PAGESIZE] = 1  # the touch


class Grid:
    def refine(self):
        touch(1000)  # the first call
        touch(2000)  # the second call


def called_back():
    touch(3000)


def generate():
    yield touch(4000)


def größe_测():  # noqa: PLC2401
    touch(5000)


def recurse(depth):
    return recurse(depth - 1) if depth else touch(6000)


def in_thread():
    touch(7000)


def in_worker():
    touch(8000)


def in_team():
    native.touch_in_parallel(1000)  # the first team
    native.touch_in_parallel(2000)  # the second team


def main():
    Grid().refine()
    native.call_back(Callback(called_back))
    list(generate())
    größe_测()
    recurse(300)
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=in_worker)
    for other in worker, threading.Thread(target=in_thread):
        other.start()
        other.join()
    in_team()


if __name__ == "__main__":
    main()
