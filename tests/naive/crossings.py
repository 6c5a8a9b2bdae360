"""Crossings from their definition, in rational arithmetic, with no use of orientation signs."""

from fractions import Fraction
from itertools import combinations


def intersect_segments(a, b, c, d):
    """Return the endpoints of the intersection of ab and cd, as a set of 0 to 2 points."""
    u, v, w = ((q[0] - p[0], q[1] - p[1]) for p, q in ((a, b), (c, d), (a, c)))
    if area := u[0] * v[1] - u[1] * v[0]:
        s, t = ((w[0] * z[1] - w[1] * z[0]) / area for z in (v, u))
        return {(a[0] + s * u[0], a[1] + s * u[1])} if 0 <= s <= 1 and 0 <= t <= 1 else set()
    return {p for p in (a, b) if _lies_on(p, c, d)} | {p for p in (c, d) if _lies_on(p, a, b)}


def _lies_on(p, a, b):
    is_collinear = (b[0] - a[0]) * (p[1] - a[1]) == (b[1] - a[1]) * (p[0] - a[0])
    return is_collinear and min(a, b) <= p <= max(a, b)


def find_crossing_pairs(xy, edges):
    """Return the set of crossing pairs (e, f) of edge indices, with e < f."""
    points = [tuple(map(Fraction, point)) for point in xy.tolist()]
    return {
        (e, f)
        for (e, first), (f, second) in combinations(enumerate(edges.tolist()), 2)
        if intersect_segments(*(points[node] for node in first + second))
        - {points[node] for node in first if node in second}
    }
