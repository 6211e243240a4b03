"""The patch for MLX's own indexed updates."""
