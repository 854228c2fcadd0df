"""Poisson, gamma, Tweedie and binomial regression as models of a table."""
