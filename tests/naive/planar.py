"""Planar growth and its random stream as docs/planar.md defines them, independent of pgpu."""

import functools
import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np

PROBABILITY_ONE = 2**62


class RejectionLimitError(Exception):
    pass


def draw(key, counter):
    z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return (z ^ z >> 31) >> 1


def get_orientation(a, b, c):
    u, v = b - a, c - a
    return np.sign(u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0])


def is_on_segment(p, a, b):
    in_box = (np.minimum(a, b) <= p) & (p <= np.maximum(a, b))
    return (get_orientation(a, b, p) == 0) & in_box.all(axis=-1)


def count_crossings(xy, edges, i, j):
    """Count the edges that intersect the segment `i`–`j` other than at a shared endpoint."""
    ends = np.array(edges, np.int64).reshape(-1, 2)
    p, q, a, b = xy[i], xy[j], xy[ends[:, 0]], xy[ends[:, 1]]
    proper = (get_orientation(p, q, a) * get_orientation(p, q, b) < 0) & (
        get_orientation(a, b, p) * get_orientation(a, b, q) < 0
    )
    shared = (ends == i) | (ends == j)
    # Any other contact puts an end of one segment, not a shared node, on the other.
    touching = (
        (is_on_segment(a, p, q) & ~shared[:, 0])
        | (is_on_segment(b, p, q) & ~shared[:, 1])
        | (is_on_segment(p, a, b) & (ends != i).all(axis=1))
        | (is_on_segment(q, a, b) & (ends != j).all(axis=1))
    )
    return int((proper | touching | shared.all(axis=1)).sum())


def sort_by_rank(key, items):
    return sorted(items, key=lambda item: (draw(key, item) >> 32, item))


@functools.cache
def compute_poisson_cdf():
    with localcontext(prec=60):
        terms = [Decimal(-32).exp() * 32**k / math.factorial(k) for k in range(127)]
        return [int(sum(terms[: k + 1]) * PROBABILITY_ONE) for k in range(127)]


def draw_variates(key, attempt, node_count):
    bits, sampling_key = (node_count - 1).bit_length(), draw(key, 4 * attempt + 2)
    round_count = max(1, bits - 9)
    with localcontext(prec=60):
        probability = PROBABILITY_ONE - int(
            (Decimal(-32 * round_count) / 2**bits).exp() * PROBABILITY_ONE
        )
    uniforms = [draw(sampling_key, 2 * r) >> 1 for r in range(round_count)]
    sample_count = sum(step <= uniform for uniform in uniforms for step in compute_poisson_cdf())
    sampled = {draw(sampling_key, 2 * sample + 1) % 2**bits for sample in range(sample_count)}
    for j in range(node_count):
        low, high = (0, probability) if j in sampled else (probability, PROBABILITY_ONE)
        yield low + (high - low) * (draw(draw(key, 4 * attempt + 1), j) % 2**31) // 2**31


def compute_power(chi, k):
    value = PROBABILITY_ONE
    for _ in range(k):
        value = math.floor(value * chi)
    return value


def choose_neighbours(xy, edges, i, chi, key, attempt, required_edges):
    pair_key = draw(key, 4 * attempt + 1)
    if chi == 1:
        remaining = list(range(i))
        return [
            remaining.pop(draw(pair_key, t) * len(remaining) >> 63) for t in range(required_edges)
        ]
    if (xy[:i] == xy[i]).all(axis=1).any():
        return []
    eligible = [
        j
        for j, variate in enumerate(draw_variates(key, attempt, i))
        if variate < compute_power(chi, count_crossings(xy, edges, i, j))
    ]
    return sort_by_rank(pair_key, eligible)[:required_edges]


def draw_position(bits, side, region):
    x, y = (bits >> 33) * side >> 30, bits % 2**30 * side >> 30
    u, v = Fraction(x, side) - Fraction(1, 2), Fraction(y, side)
    is_inside = {
        "square": True,
        "disc": u**2 + (v - Fraction(1, 2)) ** 2 <= Fraction(1, 4),
        "triangle": v**2 <= 3 * (Fraction(1, 2) - abs(u)) ** 2,
    }
    return (x, y) if is_inside[region] else draw_position(draw(bits, 0), side, region)


def grow(n, m, chi, key, side=2**30, max_rejections=100_000, region="square"):
    """Return the lattice positions and the edges."""
    m, chi = Fraction(str(m)), Fraction(str(chi))
    xy, edges, attempt = np.zeros((n + 10, 2), np.int64), [], -1
    for i in range(n + 10):
        required_edges = (
            min(i, 1)
            if i < 10
            else int(m) + (draw(key, 4 * i + 3) >> 1 < int(m % 1 * PROBABILITY_ONE))
        )
        for _ in range(max_rejections):
            attempt += 1
            xy[i] = draw_position(draw(key, 4 * attempt), side, region)
            neighbours = (
                choose_neighbours(xy, edges, i, chi if i >= 10 else 0, key, attempt, required_edges)
                if i
                else []
            )
            if len(neighbours) == required_edges:
                break
        else:
            raise RejectionLimitError(i)
        edges += [(i, j) for j in neighbours]
        if i == 9:
            pairs = [10 * a + b for a in range(10) for b in range(a)]
            for pair in sort_by_rank(draw(key, 2**62), pairs):
                if len(edges) < 10 * m and not count_crossings(xy, edges, *divmod(pair, 10)):
                    edges.append(divmod(pair, 10))
    return xy, np.array(edges)
