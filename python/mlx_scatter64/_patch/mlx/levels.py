"""How much the patch takes over. Each level does all that the one below it does."""

# Only the calls that MLX cannot do.
UNSUPPORTED = 0
# Every update that has an integer index array.
ALL = 1
# Those updates also run with deterministic=True.
DETERMINISTIC = 2

current = UNSUPPORTED


def set_level(level: int) -> None:
    global current
    current = level
