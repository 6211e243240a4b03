"""Refuses a call whose stock MLX ops would run out of memory, and crash."""

from .. import _ext

# Address space that a thread takes when it starts: glibc's stack and heap for it.
_BYTES_PER_THREAD = 72 * 2**20


def check_memory(op: str, purpose: str, size_in_bytes: int) -> None:
    """Leaves room for the stream's thread and our helpers, which may start later."""
    for_threads = (_ext.thread_limit() + 1) * _BYTES_PER_THREAD
    _ext.check_memory(op, purpose, size_in_bytes + min(size_in_bytes // 2, for_threads))
