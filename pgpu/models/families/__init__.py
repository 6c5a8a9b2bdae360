"""Densmore's power-law families, and their engines."""
