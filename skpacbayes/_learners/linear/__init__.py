"""Linear and kernel classifiers, with a Gibbs or a Gaussian posterior."""
