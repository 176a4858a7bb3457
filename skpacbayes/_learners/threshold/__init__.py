"""The Gibbs posterior over thresholds on one feature."""
