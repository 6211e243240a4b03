"""Rejects a call that would run out of memory in MLX's own ops, which then crash."""

from .. import _ext

# Address space that a thread takes when it starts: glibc's stack and heap for it.
_BYTES_PER_THREAD = 72 * 2**20


def check_memory(op: str, purpose: str, size_in_bytes: int) -> None:
    """Also leaves room for the stream's thread and our workers, which start later."""
    for_threads = (_ext.thread_limit() + 1) * _BYTES_PER_THREAD
    _ext.check_memory(op, purpose, size_in_bytes + min(size_in_bytes // 2, for_threads))
