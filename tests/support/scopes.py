"""Overlapping uses of a patch, which both patches must handle alike."""

import contextlib
from concurrent.futures import ThreadPoolExecutor


def check_scopes(patch, unpatch, is_on):
    """Needs the patch to be off, and leaves it off."""
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:

        def enter(thread):
            block = contextlib.ExitStack()
            thread.submit(lambda: block.enter_context(patch())).result()
            return lambda: thread.submit(block.close).result()

        for first, last in [(0, 1), (1, 0)]:
            leave = enter(a), enter(b)
            leave[first]()
            assert is_on()
            leave[last]()
            assert not is_on()

        # A plain patch() outlasts a `with` block, whichever came first.
        leave = enter(a)
        patch()
        leave()
        assert is_on()
        enter(b)()
        assert is_on()

        # And a block outlasts another thread's unpatch().
        leave = enter(a)
        unpatch()
        assert is_on()
        leave()
        assert not is_on()

    scope = patch()
    for _ in range(2):
        with scope:
            with scope:
                pass
            assert is_on()
        assert not is_on()

    with patch():
        unpatch()
        assert not is_on()
    assert not is_on()
