"""The planar model without growth, and its engine."""
