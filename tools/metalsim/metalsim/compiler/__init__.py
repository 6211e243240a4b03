"""Compiles Metal source to a shared library that the executor can run."""
