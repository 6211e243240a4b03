"""The MLX patch, which makes MLX's own indexed updates fall back on this package.

By default each override calls MLX's original first, and steps in only where MLX cannot
do the call. So we keep no copy of MLX's indexing rules that could go out of date.
"""
