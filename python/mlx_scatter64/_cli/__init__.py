"""The `check` and `bench` commands of `python -m mlx_scatter64`."""
