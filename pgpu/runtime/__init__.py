"""Validation, memory limits, cancellation, atomic files and compilation."""
