"""Compiles Metal source to a shared library that the executor can run.

The source is rewritten as C++, and compiled by clang with the headers in shader/.
__main__.py has the steps in order.
"""
