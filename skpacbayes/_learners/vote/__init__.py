"""A weighted majority vote with a bound on its error."""
