"""The `Network` class, with its conversions, curves and geodesy."""
