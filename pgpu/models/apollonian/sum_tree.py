"""Sample the splits of Apollonian growth for β < 0, one at a time from a sum tree of weights.

Small faces are preferred, so a split only adds weight, and growth soon concentrates at one point.
Weights are therefore stored relative to the smallest face at the last rebuild. The tree is rebuilt
when it is full or a weight approaches overflow. A rebuild also prunes the faces of negligible
relative weight, which can only decrease. The tree spans a few cache lines unless β is close to 0.

Invariants: the active faces occupy the first `count` leaves. Internal entry i is the sum of its
children, which start at _ARITY·i + 1. Sums only increase, so there is no cancellation error.
"""

from typing import NamedTuple

import numpy as np

from pgpu.models.apollonian.faces import MAX_BETA, SELECTION_COUNTER, Splits, draw_area_fraction
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.portable_math import exp, log
from pgpu_kernels.draws import draw, scale_to_uniform
from pgpu_kernels.inlining import jitable

_ARITY = 8
_MAX_LOG_WEIGHT = 500.0
# The probability that any face below this weight is ever selected is under 10⁻¹⁸, even at MAX_N.
_MIN_LOG_WEIGHT = -80.0


class _ActiveFaces(NamedTuple):
    """The index and log area of the face at each leaf, and the sum tree of their weights."""

    faces: Ints
    log_areas: Floats
    sums: Floats


@jitable
def _prune_faces(active: _ActiveFaces, count: int, beta: float) -> int:
    """Rescale the areas by the smallest, remove negligible faces, and return how many remain."""
    smallest = np.inf
    for leaf in range(count):
        smallest = min(smallest, active.log_areas[leaf])
    kept_count = 0
    for leaf in range(count):
        active.faces[kept_count], active.log_areas[kept_count] = (
            active.faces[leaf],
            active.log_areas[leaf] - smallest,
        )
        kept_count += beta * active.log_areas[kept_count] > _MIN_LOG_WEIGHT
    return kept_count


@jitable
def _rebuild_tree(active: _ActiveFaces, count: int, beta: float) -> int:
    """Rebuild the sums with capacity for 2 * `count` leaves. Return the first leaf's index."""
    first_leaf = min(2 * count + 2, len(active.faces)) // (_ARITY - 1) + 1
    for entry in range(_ARITY * first_leaf + 1):
        active.sums[entry] = 0.0
    for leaf in range(count):
        active.sums[first_leaf + leaf] = exp(beta * active.log_areas[leaf])
    for entry in range(first_leaf + count - 1, 0, -1):
        active.sums[(entry - 1) // _ARITY] += active.sums[entry]
    return first_leaf


@jitable
def _select_leaf(sums: Floats, first_leaf: int, variate: float) -> int:
    """Return the leaf whose cumulative weight interval contains `variate` times the total."""
    remainder, entry = variate * sums[0], 0
    while entry < first_leaf:
        first = entry = _ARITY * entry + 1
        prefix_sum = skipped_weight = 0.0
        for child in range(_ARITY - 1):
            prefix_sum += sums[np.uint64(first + child)]
            entry += prefix_sum <= remainder
            skipped_weight = max(skipped_weight, prefix_sum * (prefix_sum <= remainder))
        remainder -= skipped_weight
    return entry - first_leaf


@jitable
def _set_weight(sums: Floats, entry: int, weight: float) -> None:
    increment = weight - sums[entry]
    sums[entry] = weight
    while entry:
        entry = (entry - 1) // _ARITY
        sums[np.uint64(entry)] += increment


@compiled_in_place
def _sample_splits(
    active: _ActiveFaces, splits: Splits, beta: float, trisect: bool, stream_key: int
) -> None:
    count, leaf, first_leaf = 1, 0, 0
    for split in range(len(splits.faces)):
        key, log_area = draw(stream_key, split), active.log_areas[leaf]
        splits.faces[split], splits.keys[split] = active.faces[leaf], key
        needs_rebuild = count + 2 > (_ARITY - 1) * first_leaf + 1
        for child in range(3):
            slot = count + child - 1 if child else leaf
            active.faces[slot] = 4 * split + child
            active.log_areas[slot] = log_area + log(draw_area_fraction(key, child, trisect))
            needs_rebuild |= beta * active.log_areas[slot] > _MAX_LOG_WEIGHT
            if not needs_rebuild:
                _set_weight(active.sums, first_leaf + slot, exp(beta * active.log_areas[slot]))
        count += 2
        if needs_rebuild:
            count = _prune_faces(active, count, beta)
            first_leaf = _rebuild_tree(active, count, beta)
        # Rounding error can select a leaf past the last face, a few times in 10¹⁵ draws.
        variate = scale_to_uniform(draw(key, SELECTION_COUNTER))
        leaf = min(_select_leaf(active.sums, first_leaf, variate), count - 1)


def sample_splits_by_weight(n: int, beta: float, trisect: bool, key: int) -> Splits:
    """Return the first `n` splits, for −∞ ≤ `beta` < 0."""
    splits = Splits(np.empty(n, np.int32), np.empty(n, np.int64))
    face_count = 2 * n + 1
    sums = np.empty(face_count * _ARITY // (_ARITY - 1) + _ARITY + 1)
    active = _ActiveFaces(np.zeros(face_count, np.int32), np.zeros(face_count), sums)
    _sample_splits(active, splits, max(beta, -MAX_BETA), trisect, key)
    return splits
