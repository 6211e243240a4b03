"""Puts our functions in the place of MLX's or Keras', and takes them out again."""
