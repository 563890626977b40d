"""usage: by_handle.py LIBRARY BEGIN END

Marks a region through the handle of a library, as Julia's ccall does too.
"""

import ctypes
import mmap
import sys

library = ctypes.CDLL(sys.argv[1])
begin, end = library[sys.argv[2]], library[sys.argv[3]]
assert not hasattr(library, sys.argv[2] + "ThatIsNone")
memory = mmap.mmap(-1, 300 * mmap.PAGESIZE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
begin(b"axpy")
for offset in range(0, len(memory), mmap.PAGESIZE):
    memory[offset] = 1
end(b"axpy")
