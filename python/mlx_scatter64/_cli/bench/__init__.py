"""`python -m mlx_scatter64 bench`, and the parts that `make bench` builds on."""
