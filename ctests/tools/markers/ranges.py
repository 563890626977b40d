"""NVTX's ranges from Python."""

import mmap

import nvtx


def touch_pages(pages: int) -> None:
    with mmap.mmap(-1, pages * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


@nvtx.annotate()
def step() -> None:
    touch_pages(200)


with nvtx.annotate("outer", payload=1):
    step()
    step()
    request = nvtx.start_range("read", domain="io")
    touch_pages(300)
    nvtx.end_range(request)
