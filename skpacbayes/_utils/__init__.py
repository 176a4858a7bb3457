"""Validation, kernels and parallel tasks: nothing here knows of certificates."""
