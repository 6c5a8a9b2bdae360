"""Distances and bearings, in the plane or on the Earth according to the coordinate system.

A coordinate reference system (CRS) is any string that pyproj parses, such as "EPSG:4326", or "" for
a Cartesian plane. It is *geographic* if x and y are longitude and latitude. pyproj is imported only
for a network that has a CRS.
"""

import ast
import functools
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from pgpu.errors import ParameterError
from pgpu.runtime.arrays import Floats

if TYPE_CHECKING:
    import pyproj

WGS84 = "EPSG:4326"
NO_CRS = "none"  # The `crs` argument that overrides a file's CRS with a Cartesian plane.


@functools.lru_cache(maxsize=32)
def parse_crs(crs: str) -> "pyproj.CRS":
    """Parse `crs` with pyproj. Raise `ParameterError` if it is not recognized."""
    import pyproj

    try:
        # Older OSMnx wrote "+init=epsg:4326", or a dict.
        if code := re.search(r"init\W+(epsg:\d+)", crs, re.IGNORECASE):
            return pyproj.CRS(code[1])
        return pyproj.CRS(ast.literal_eval(crs) if crs.startswith("{'") else crs)
    except (pyproj.exceptions.CRSError, SyntaxError, ValueError):
        problem = f"must be a coordinate system, such as {WGS84}, got {crs!r:.80}"
        raise ParameterError("crs", problem) from None


def is_geographic(crs: str) -> bool:
    return bool(crs) and parse_crs(crs).is_geographic


def find_lon_lat_columns(names: Iterable[str]) -> list[tuple[str, str]]:
    """Return the (longitude, latitude) pairs in `names`, such as `stop_lon` and `stop_lat`."""
    pairs_by_stem: dict[str, dict[str, str]] = {}
    for name in names:
        # Split into words, dropping a bracketed unit and an axis name.
        words = re.sub(r"[(\[].*|(?<=[a-z])(?=[A-Z])|[\W_]", " ", name).lower()
        words = re.sub(r"\b[xy]\b", "", words)
        for axis, pattern in (("x", r"\b(longitude|long|lon|lng)\b"), ("y", r"\blat(itude)?\b")):
            if re.search(pattern, words):
                stem = re.sub(pattern, "", words).strip()
                pairs_by_stem.setdefault(stem, {}).setdefault(axis, name)
    return [(pair["x"], pair["y"]) for pair in pairs_by_stem.values() if len(pair) == 2]


def resolve_crs(user_crs: str | None, file_crs: str, has_lon_lat_names: bool) -> str:
    """Return `user_crs` if given, else `file_crs`.

    If `has_lon_lat_names`, WGS 84 replaces a `file_crs` that is not geographic.
    """
    if user_crs is not None:
        crs = "" if str(user_crs).lower() in (NO_CRS, "") else str(user_crs)
        is_geographic(crs)  # Raises for an unknown CRS.
        return crs
    if has_lon_lat_names and (get_crs_error(file_crs) or not is_geographic(file_crs)):
        return WGS84
    return file_crs


def get_crs_error(crs: str, xy: Floats | None = None) -> str:
    """Return the reason why `crs` is unusable for the positions `xy`, or "" if it is usable."""
    remedy = f"give the right system to --crs, or {NO_CRS} for a plane"
    try:
        if not is_geographic(crs) or xy is None:
            return ""
    except ParameterError:
        return f"the coordinate system {crs!r:.80} is unknown; {remedy}"
    if (out_of_range := np.abs(to_degrees(xy[:, :2], crs)) > (360, 90)).any():
        x, y = xy[out_of_range.argmax() // 2, :2]
        return f"({x:.9g}, {y:.9g}) is not a longitude and a latitude; {remedy}"
    return ""


def to_degrees(xy: Floats, crs: str) -> Floats:
    """Convert geographic coordinates to degrees. A few systems use grads."""
    return xy * round(math.degrees(parse_crs(crs).axis_info[0].unit_conversion_factor), 12)


def _compute_geodesics(start: Floats, end: Floats, crs: str) -> tuple[Floats, Floats, Floats]:
    """Return the azimuths at both ends (degrees clockwise from north) and lengths in metres."""
    start, end = np.broadcast_arrays(to_degrees(start, crs), to_degrees(end, crs))
    ellipsoid = parse_crs(crs).get_geod()
    assert ellipsoid is not None  # Every geographic CRS has one.
    # Pass column vectors, because pyproj treats a 1-D array of length 1 as a scalar.
    a, b = start.reshape(-1, 2), end.reshape(-1, 2)
    results = ellipsoid.inv(a[:, :1], a[:, 1:], b[:, :1], b[:, 1:])
    forward_azimuths, back_azimuths, metres = (
        np.reshape(result, start.shape[:-1]) for result in results
    )
    return forward_azimuths, back_azimuths, metres


def compute_distances(start: Floats, end: Floats, crs: str) -> Floats:
    """Return distances from `start` to `end`, broadcast. Geographic ones are geodesic metres.

    A third coordinate is z, in the unit of the result.
    """
    if start.shape[-1] == 3:
        horizontal = compute_distances(start[..., :2], end[..., :2], crs)
        with np.errstate(over="ignore"):
            return np.hypot(horizontal, end[..., 2] - start[..., 2])
    if is_geographic(crs):
        return _compute_geodesics(start, end, crs)[2]
    half = end / 2 - start / 2  # `end - start` could overflow.
    with np.errstate(over="ignore"):
        return 2 * np.hypot(half[..., 0], half[..., 1])


def compute_bearings(start: Floats, end: Floats, crs: str) -> Floats:
    """Return the direction in which each line leaves `start` and `end`, with shape (lines, 2).

    Angles are in radians anticlockwise from east, within one turn, or NaN for a zero-length line.
    """
    if is_geographic(crs):
        forward_azimuths, back_azimuths, metres = _compute_geodesics(start, end, crs)
        bearings = np.radians((90 - np.column_stack([forward_azimuths, back_azimuths])) % 360)
        zero_length = metres == 0
    else:
        dx, dy = (end / 2 - start / 2).T
        # Adding zero turns -0.0 into 0.0, so that due west is always π.
        bearings = np.column_stack([np.arctan2(dy + 0.0, dx), np.arctan2(0.0 - dy, -dx)])
        zero_length = (dx == 0) & (dy == 0)
    bearings[zero_length] = np.nan
    return bearings


def wrap_longitudes(points: Floats, reference: Floats) -> Floats:
    """Wrap the longitudes of `points`, in degrees, at the widest longitude gap in `reference`."""
    longitudes = np.sort(reference[:, 0] % 360)
    gaps = np.diff(longitudes, append=longitudes[0] + 360)
    west = (longitudes[gaps.argmax()] + gaps.max() / 2) % 360 - 360
    return np.column_stack([(points[:, 0] - west) % 360 + west, points[:, 1]])
