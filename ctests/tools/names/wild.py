"""Runs while the name and the line table of its own code point nowhere."""

import ctypes
import time


def work():
    end = time.process_time() + 0.3
    while time.process_time() < end:
        pass


code = work.__code__
words = (ctypes.c_uint64 * 22).from_address(id(code))
sound = {
    index: word
    for index, word in enumerate(words)
    if word in (id(code.co_name), id(code.co_linetable))
}
assert len(sound) >= 2
for pointer in 8, 1 << 62, id(code):
    for index in sound:
        words[index] = pointer
    work()
for index, word in sound.items():
    words[index] = word
print("unharmed")
