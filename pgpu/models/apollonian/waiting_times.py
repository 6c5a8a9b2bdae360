"""Sample the splits of Apollonian growth for β ≥ 0, from exponential waiting times.

Each new face splits after an exponential waiting time with rate area^β. The next face to split is
then selected in proportion to area^β, so the model's n splits are the n earliest. Those can be
found in any order and sorted afterwards, which replaces n dependent choices with a few passes over
arrays. Each round advances a deadline, and splits every face that is due by then.

Invariants: after a round, exactly the faces due by its deadline are split. A child is due strictly
later than its parent. Its key derives from the parent's key, so no draw depends on the deadlines.
Times are stored as logarithms. Children wait longer than their parents on average, so no waiting
time is lost to rounding in the sum, as it would be for β < 0.
"""

import math
from typing import NamedTuple

import numpy as np

from pgpu.models.apollonian.faces import MAX_BETA, WAITING_TIME_COUNTER, Splits, draw_area_fraction
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.portable_math import exp, log
from pgpu_kernels.draws import draw, scale_to_uniform
from pgpu_kernels.inlining import jitable

# Exponential variates span a factor of e⁴¹, so at this β trisected faces already split strictly in
# order of area. A larger β would round away the variates, which order the faces of equal area.
_MAX_TRISECTED_BETA = 48.0
_LOG_TIME_ZERO = -1000.0  # Represents log(0).


class _SplitTree(NamedTuple):
    """The splits in order of discovery.

    `due_times` has one row for each child. The other arrays describe the face that was split.
    """

    faces: Ints
    keys: Ints
    times: Floats
    log_areas: Floats
    due_times: Floats


@jitable
def _add_log_times(time: float, wait: float) -> float:
    """Return log(e^time + e^wait), or a float just above `time` if that is larger."""
    total = max(time, wait) + log(1 + exp(-abs(time - wait)))
    return max(total, time + (abs(time) + 1) * 2.0**-52)


@compiled_in_place
def _draw_due_times(tree: _SplitTree, start: int, stop: int, beta: float, trisect: bool) -> None:
    """Draw the due times of the children of splits `start` to `stop`.

    On entry these splits hold their parents' keys and areas, which are first updated in place.
    """
    faces, keys = tree.faces[start:stop], tree.keys[start:stop]
    times, log_areas = tree.times[start:stop], tree.log_areas[start:stop]
    for s in range(len(keys) if start else 0):
        log_areas[s] += log(draw_area_fraction(keys[s], faces[s] & 3, trisect))
        keys[s] = draw(keys[s], faces[s] & 3)
    for child in range(3):
        due = tree.due_times[child, start:stop]
        # Three short loops vectorise better than one long loop.
        for s in range(len(keys)):
            due[s] = beta * (log_areas[s] + log(draw_area_fraction(keys[s], child, trisect)))
        for s in range(len(keys)):
            due[s] = (
                log(-log(scale_to_uniform(draw(keys[s], WAITING_TIME_COUNTER + child)))) - due[s]
            )
        for s in range(len(keys)):
            due[s] = _add_log_times(times[s], due[s])


@compiled_in_place
def _split_due_faces(
    tree: _SplitTree, start: int, count: int, after: float, deadline: float
) -> int:
    """Append the children of splits `start` to `count` that are due in (`after`, `deadline`].

    Return the new split count, or −1 if `tree` is full.
    """
    faces, new_count = tree.faces, count
    for s in range(start, count):
        if new_count + 3 > len(faces):
            return -1
        for child in range(3):
            faces[new_count] = 4 * s + child
            new_count += (after < tree.due_times[child, s]) & (tree.due_times[child, s] <= deadline)
    for s in range(count, new_count):
        parent = faces[s] >> 2
        tree.times[s] = tree.due_times[faces[s] & 3, parent]
        tree.keys[s], tree.log_areas[s] = tree.keys[parent], tree.log_areas[parent]
    return new_count


def _choose_deadline(tree: _SplitTree, count: int, after: float, n: int, sample_size: int) -> float:
    """Estimate the time at which there are a few times `count` splits, or just over `n`."""
    sample = tree.due_times[:, : count : 1 + count // sample_size]
    pending_times = sample[sample > after]
    # At worst (β = 0), splitting a fraction p of the faces multiplies the count by (1 − p)⁻².
    fraction = 1 - math.sqrt(max(count / (1.03 * n), 0.25))
    rank = int(fraction * len(pending_times))
    return float(np.partition(pending_times, rank)[rank])


def _expand_tree(
    n: int, beta: float, trisect: bool, key: int, capacity: int, sample_size: int, block_size: int
) -> _SplitTree | None:
    """Return all splits up to some time after the nth, or None if they exceed `capacity`."""
    faces, keys = np.empty(capacity, np.int32), np.empty(capacity, np.int64)
    tree = _SplitTree(faces, keys, np.empty(capacity), np.empty(capacity), np.empty((3, capacity)))
    faces[0], keys[0], tree.times[0], tree.log_areas[0] = 0, key, _LOG_TIME_ZERO, 0.0
    _draw_due_times(tree, 0, 1, beta, trisect)
    count, after = 1, _LOG_TIME_ZERO
    while count < n:
        start, deadline = 0, _choose_deadline(tree, count, after, n, sample_size)
        while start < count:
            start, count = count, _split_due_faces(tree, start, count, after, deadline)
            if count < 0:
                return None
            for block in range(start, count, block_size):
                check_cancelled()
                _draw_due_times(tree, block, min(block + block_size, count), beta, trisect)
        after = deadline
    return tree._replace(times=tree.times[:count])


@compiled_in_place
def _renumber_splits(tree: _SplitTree, order: Ints, ranks: Ints, splits: Splits) -> None:
    """Write the earliest splits to `splits`, given the `order` that sorts `tree.times`."""
    for rank in range(1, len(order)):
        # Break ties by index, since the order of equal times after a sort depends on the CPU.
        s, slot = order[rank], rank
        while tree.times[order[slot - 1]] == tree.times[s] and order[slot - 1] > s:
            order[slot] = order[slot - 1]
            slot -= 1
        order[slot] = s
    for rank in range(len(order)):
        ranks[order[rank]] = rank
    for rank in range(len(splits.faces)):
        face = tree.faces[order[rank]]
        splits.faces[rank] = 4 * ranks[face >> 2] + (face & 3)
        splits.keys[rank] = tree.keys[order[rank]]


def sample_splits_by_time(
    n: int, beta: float, trisect: bool, key: int, sample_size: int = 2048, block_size: int = 1024
) -> Splits:
    """Return the first `n` splits, for 0 ≤ `beta` ≤ ∞.

    Each deadline is estimated from about `sample_size` splits, and due times are drawn for
    `block_size` splits at a time. Both affect only the speed.
    """
    beta = min(beta, _MAX_TRISECTED_BETA if trisect else MAX_BETA)
    capacity = n + n // 4 + 256
    while (tree := _expand_tree(n, beta, trisect, key, capacity, sample_size, block_size)) is None:
        capacity *= 2
    splits = Splits(np.empty(n, np.int32), np.empty(n, np.int64))
    _renumber_splits(tree, np.argsort(tree.times), np.empty(len(tree.times), np.int32), splits)
    return splits
