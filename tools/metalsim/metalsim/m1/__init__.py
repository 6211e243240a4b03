"""Compiles Metal source to Apple M1 machine code, with Mesa. See docs/dev/m1.md."""
