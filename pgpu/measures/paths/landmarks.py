"""Prune the candidate endpoints of a long path, using their distances to a few landmarks.

For every landmark x, d(v, w) ≤ d(v, x) + d(x, w). Nodes v and w are *partners* if all of those
bounds exceed the maximum distance found so far, and a node with no partner can be pruned. This
works even if all nodes have the same eccentricity, as on a ring, where single searches prune none.

There are too many pairs to test. The nodes are instead split recursively into groups with similar
distances, and each group inherits only the partners that its maximum distances allow.
"""

from typing import NamedTuple

import numpy as np

from pgpu.graph.curves import Bools
from pgpu.runtime.arrays import Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.inlining import inlined, jitable
from pgpu_kernels.simd.rows import allocate_aligned_rows
from pgpu_kernels.types import uint32, uint64

MAX_LANDMARKS = 64
# A group is not split if it, or its list of partners, has at most this size.
_MAX_LEAF_SIZE = 8
# The number of row comparisons that take about a tenth of a second.
COMPARISONS_PER_CALL = 20_000_000
# The smaller half of a group is processed first, so sizes at least double down the stack.
_STACK_CAPACITY = 33
# Sample positions in [0, 1), from the golden ratio. Even spacing could alias with a lattice.
_SAMPLE_POSITIONS = np.arange(1, 17) * (5**0.5 - 1) / 2 % 1


class _PartnerSearch(NamedTuple):
    """The state of a search for partners of `queries` among `others`."""

    table: Ints  # Per node, a row of distances to the landmarks.
    queries: Ints  # Reordered in place, as is `others`.
    others: Ints
    groups: Ints  # A stack of (start, stop) in `queries`, and the length of a prefix of `others`.
    unpartnered: Bools  # Per node.
    low: Ints  # This and the next two are scratch rows.
    high: Ints
    thresholds: Ints


@inlined
def _exceeds_thresholds(table: Ints, node: int, thresholds: Ints) -> bool:
    is_within = False
    for k in range(MAX_LANDMARKS):
        is_within |= table[uint32(node), k] <= thresholds[k]
    return not is_within


@jitable
def _filter_partners(
    search: _PartnerSearch, start: int, stop: int, count: int, max_distance: int
) -> int:
    """Compute a group's distance ranges, move its possible partners first, and count them."""
    table, queries, others, _, _, low, high, thresholds = search
    for k in range(MAX_LANDMARKS):
        low[k] = high[k] = table[queries[start], k]
    for i in range(start + 1, stop):
        node = uint32(queries[i])
        for k in range(MAX_LANDMARKS):
            low[k], high[k] = min(low[k], table[node, k]), max(high[k], table[node, k])
    for k in range(MAX_LANDMARKS):
        thresholds[k] = max_distance - high[k]
    kept = 0
    for i in range(uint64(count)):
        other = others[i]
        others[i], others[uint64(kept)] = others[uint64(kept)], other
        kept += _exceeds_thresholds(table, other, thresholds)
    return kept


@jitable
def _test_each_query(
    search: _PartnerSearch, start: int, stop: int, count: int, max_distance: int
) -> int:
    """Fill `unpartnered` for one group, and return the number of comparisons."""
    comparisons = 0
    for node in search.queries[start:stop]:
        for k in range(MAX_LANDMARKS):
            search.thresholds[k] = max_distance - search.table[node, k]
        i = 0
        while i < count and not _exceeds_thresholds(
            search.table, search.others[uint64(i)], search.thresholds
        ):
            i += 1
        search.unpartnered[node] = i == count
        comparisons += i
    return comparisons


@jitable
def _split_group(search: _PartnerSearch, start: int, stop: int) -> int:
    """Partition a group by distance to one landmark. Return the split, or `stop` if all tie."""
    table, queries, _, _, _, low, high, _ = search
    widest = 0
    for k in range(MAX_LANDMARKS):
        if high[k] - low[k] > high[widest] - low[widest]:
            widest = k
    # Split below the midpoint: the nearer a subgroup is, the more partners it loses.
    cutoff, middle = low[widest] + (high[widest] - low[widest]) // 3, start
    for i in range(start, stop):
        node = queries[i]
        queries[i], queries[middle] = queries[middle], node
        middle += table[node, widest] <= cutoff
    return middle


@compiled_in_place
def _process_groups(search: _PartnerSearch, stack_size: int, max_distance: int, budget: int) -> int:
    """Process the stack for about `budget` comparisons, and return its remaining size."""
    groups = search.groups
    while stack_size and budget > 0:
        stack_size -= 1
        start, stop, count = groups[stack_size, 0], groups[stack_size, 1], groups[stack_size, 2]
        budget -= count + 4 * (stop - start)
        count = _filter_partners(search, start, stop, count, max_distance)
        middle = (
            _split_group(search, start, stop) if min(count, stop - start) > _MAX_LEAF_SIZE else stop
        )
        if middle == stop:
            budget -= _test_each_query(search, start, stop, count, max_distance)
            continue
        lower = stack_size + (middle - start < stop - middle)
        upper = 2 * stack_size + 1 - lower
        groups[lower, 0], groups[lower, 1], groups[lower, 2] = start, middle, count
        groups[upper, 0], groups[upper, 1], groups[upper, 2] = middle, stop, count
        stack_size += 2
    return stack_size


class Landmarks:
    """A component's distances from up to MAX_LANDMARKS of its nodes. None exceeds `bound`."""

    def __init__(self, first_distances: Ints, bound: int) -> None:
        self.table = allocate_aligned_rows(
            len(first_distances), MAX_LANDMARKS, np.min_scalar_type(-1 - bound)
        )
        self.table[:] = first_distances[:, None]  # Unused columns repeat the first landmark.
        self.distance_sums = first_distances.astype(np.int64)
        self.count, self.bound = 1, bound

    def add_landmark(self, nodes: Ints, distances: Ints) -> None:
        """Add a landmark unless the table is full. Later queries must be among `nodes`."""
        if self.count < MAX_LANDMARKS:
            self.table[nodes, self.count] = distances
            self.distance_sums[nodes] += distances
            self.count += 1

    def _find_unpartnered(
        self, queries: Ints, others: Ints, max_distance: int, budget: int
    ) -> Bools:
        """Return a mask of the `queries` proven within `budget` to have no partner in `others`."""
        groups = np.empty((_STACK_CAPACITY, 3), np.int64)
        unpartnered = np.zeros(len(self.table), bool)
        nodes = queries.astype(np.int32), others.astype(np.int32)
        scratch = allocate_aligned_rows(3, MAX_LANDMARKS, self.table.dtype)
        search = _PartnerSearch(self.table, *nodes, groups, unpartnered, *scratch)
        groups[0], stack_size = (0, len(queries), len(others)), min(1, len(queries))
        while stack_size and budget > 0:
            check_cancelled()
            stack_size = _process_groups(
                search, stack_size, max_distance, min(budget, COMPARISONS_PER_CALL)
            )
            budget -= COMPARISONS_PER_CALL
        return unpartnered[queries]

    def sample_partnered(self, nodes: Ints, max_distance: int) -> tuple[Ints, float]:
        """Sample `nodes`, and return those with a partner and the fraction without one."""
        sample = nodes[(_SAMPLE_POSITIONS * len(nodes)).astype(int)]
        unpartnered = self._find_unpartnered(
            sample, nodes, max_distance, 4 * len(sample) * len(nodes)
        )
        return sample[~unpartnered], float(unpartnered.mean())

    def find_partnered(self, nodes: Ints, max_distance: int, budget: int) -> Bools:
        """Return a mask of the `nodes` that may have a partner, within `budget` comparisons."""
        # One of any two partners is remote: its mean distance exceeds half of `max_distance`.
        remote = 2 * self.distance_sums[nodes] >= self.count * (max_distance + 1)
        kept = np.zeros(len(nodes), bool)
        kept[remote] = ~self._find_unpartnered(nodes[remote], nodes, max_distance, budget)
        kept[~remote] = ~self._find_unpartnered(nodes[~remote], nodes[kept], max_distance, budget)
        return kept

    def find_likeliest_partner(self, node: int, others: Ints) -> int:
        """Return the node of `others` with the greatest bound on its distance from `node`."""
        rows = self.table[others, : self.count]
        rows += self.table[node, : self.count] - self.bound  # Subtracting avoids overflow.
        return int(others[rows.min(axis=1).argmax()])
