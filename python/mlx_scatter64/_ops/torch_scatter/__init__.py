"""The functions of `mlx_scatter64.torch_scatter`, on top of the segment ops."""
