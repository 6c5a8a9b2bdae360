"""Exact geometry that models and measures share: a triangulation and segment intersection."""
