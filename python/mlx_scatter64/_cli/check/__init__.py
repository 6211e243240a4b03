"""The command `check`, which compares a device's results with plain Python's."""
