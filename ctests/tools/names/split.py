"""Spends CPU time as 1:2:7 in Python, in zlib and in numpy's matrix product. With an argument it goes on for ever."""

import sys
import time
import zlib

import numpy


def spend(seconds, work):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        work()


def one():
    spend(0.2, lambda: sum(i * i for i in range(10000)))


def two():
    data = bytes(range(256)) * 2000
    spend(0.4, lambda: zlib.compress(data))


def seven():
    matrix = numpy.ones((200, 200))
    spend(1.4, lambda: matrix @ matrix)


def run():
    one()
    two()
    seven()


print("ready", flush=True)
run()
while sys.argv[1:]:
    run()
