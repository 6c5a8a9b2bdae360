"""Measure a user's network, and compare it with planar growth."""
