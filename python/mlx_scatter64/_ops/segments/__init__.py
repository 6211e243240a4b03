"""Ops on the rows of an array that have the same id. Such rows are a *segment*."""
