"""Scatters and reads across the ranks of `mx.distributed`."""
