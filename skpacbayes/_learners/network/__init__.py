"""A multi-layer perceptron with a certificate."""
