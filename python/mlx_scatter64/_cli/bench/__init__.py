"""The `bench` command, whose parts the scripts in benchmarks/ also use.

A *workload* is the inputs of one scatter, and a *contender* is one way to compute it.
*Stock* MLX means MLX's own ops, without this package.
"""
