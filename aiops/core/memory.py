import ctypes
import gc
import platform

_M_MMAP_THRESHOLD = -3


def settle_heap() -> None:
    """Call once a process has loaded its code.

    A batch of alerts, or a migration, allocates enough to set off full collections, each of which
    would walk through all of Django again.
    """
    gc.freeze()
    gc.set_threshold(20_000)


def give_back_large_blocks() -> None:
    """glibc otherwise keeps, for each thread, the room of the largest reply that it ever read."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 256 * 1024)
