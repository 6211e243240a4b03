"""Overrides for the functions of Keras and keras-mlx, with one module for each topic.

Most overrides pass a call with no 64-bit data on to the original. `registry.py`, in
the folder above, shows how to declare one.
"""
