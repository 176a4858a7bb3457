"""The Gibbs posterior of any model, by tempered sequential Monte Carlo."""
