"""Fit models to a network by simulation, test each one, and rank them."""
