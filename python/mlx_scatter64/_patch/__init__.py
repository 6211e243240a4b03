"""Patches, which put this package's functions in the place of MLX's or Keras'.

A function that is put in place is an *override*, and the one that it replaces is the
*original*. The two patches, `mlx` and `keras`, share only the modules in this folder.
"""
