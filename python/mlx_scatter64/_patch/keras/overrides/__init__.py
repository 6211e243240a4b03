"""Replacements for keras-mlx's functions, by topic."""
