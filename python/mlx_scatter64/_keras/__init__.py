"""The Keras patch. Each `*_mends` module wraps some of keras-mlx's functions."""
