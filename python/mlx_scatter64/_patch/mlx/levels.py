"""How much the patch takes over. Each level does all that the one below it does."""

# Only the calls that MLX cannot do.
UNSUPPORTED = 0
# Every update and every read that has an integer index array.
ALL = 1
# Those calls also run with deterministic=True.
DETERMINISTIC = 2

current = UNSUPPORTED


def set_level(level: int) -> None:
    global current
    current = level
