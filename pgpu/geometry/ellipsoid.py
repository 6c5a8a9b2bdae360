"""Project geographic drawings to a plane, and measure triangles on the ellipsoid."""

import math

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.geometry.segments.arcs import to_unit_vectors
from pgpu.graph.geodesy import parse_crs, to_degrees
from pgpu.runtime.arrays import Floats, Ints

_MAX_DEGREES_FROM_CENTRE = 85


def project_gnomonic(xy: Floats, edges: Ints, crs: str) -> Floats:
    """Project the endpoints of `edges` so that arcs are straight and keep their orientation."""
    vectors = to_unit_vectors(to_degrees(xy, crs))
    centre = vectors[edges.ravel()].sum(axis=0)
    heights = (vectors * centre).sum(axis=1)
    min_height = math.hypot(*centre) * math.cos(math.radians(_MAX_DEGREES_FROM_CENTRE))
    if (heights[edges] <= min_height).any():
        extent = f"{_MAX_DEGREES_FROM_CENTRE}° or more from its centre"
        raise UndefinedError(f"the network extends {extent}, so no face is the outer one")
    x_axis = np.cross(centre, np.eye(3)[np.abs(centre).argmin()])
    axes = x_axis, np.cross(centre, x_axis) / (math.hypot(*centre) or 1)
    projected = np.column_stack([(vectors * axis).sum(axis=1) for axis in axes])
    return projected / np.maximum(heights, min_height or 1)[:, None]


def compute_triangle_areas(xy: Floats, corners: tuple[Ints, Ints, Ints], crs: str) -> Floats:
    """Return signed areas in m², on the sphere to which the ellipsoid maps with equal areas."""
    ellipsoid = parse_crs(crs).get_geod()
    assert ellipsoid is not None  # Every geographic CRS has one.
    longitudes, latitudes = np.radians(to_degrees(xy, crs)).T
    # q is proportional to the area between the equator and a latitude (Snyder 1987, equation 3-12).
    sines, e = np.append(np.sin(latitudes), 1), math.sqrt(ellipsoid.es)
    q = sines / (1 - (e * sines) ** 2) + (np.arctanh(e * sines) / e if e else sines)
    z = (q[:-1] / q[-1]).clip(-1, 1)
    radii = np.sqrt(1 - z * z)
    vectors = np.column_stack([radii * np.cos(longitudes), radii * np.sin(longitudes), z])
    a, b, c = (vectors[corner] for corner in corners)
    volumes = (a * np.cross(b - a, c - a)).sum(axis=1)
    return np.arctan2(volumes, 1 + (a * b + b * c + c * a).sum(axis=1)) * ellipsoid.b**2 * q[-1]
