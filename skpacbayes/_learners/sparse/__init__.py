"""Sparse regression by exponential weights."""
