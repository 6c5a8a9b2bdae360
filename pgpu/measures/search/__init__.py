"""Densmore's levels and local searches."""
