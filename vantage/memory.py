"""The allocator's settings."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """glibc hands each freed feature map back to the system, and mapping its pages again costs a tenth of a step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 32 << 20)  # the most that it takes
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 512 << 20)
