"""One thread compresses, one computes now and then, and one sleeps, for as many seconds as the argument says."""

import sys
import threading
import time
import zlib

end = time.monotonic() + float(sys.argv[1])


def squeeze():
    data = bytes(range(256)) * 8000
    while time.monotonic() < end:
        zlib.compress(data)


def count():
    while time.monotonic() < end:
        sum(i * i for i in range(100000))
        time.sleep(0.005)


for function in squeeze, count:
    threading.Thread(target=function).start()
print("ready", flush=True)
time.sleep(end - time.monotonic())
