"""Path length on the GPU, for all networks of a batch at once, with one launch per BFS level.

The sources and the integer sums are the same as on the CPU, so the results are identical. A network
so deep that launch overhead would dominate, such as a long ring, falls back to the CPU.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pgpu.gpu import cugraph
from pgpu.gpu.device import ProgressCallback
from pgpu.gpu.union import DisjointUnion
from pgpu.measures.base import HostValues, MeasureValues
from pgpu.measures.paths.path_length import (
    compute_path_values,
    make_exact_values,
    make_sweep_values,
    sample_sweep_groups,
)
from pgpu.runtime.arrays import Ints
from pgpu_kernels.graphs.kernels import BfsState, expand_level, initialise_sources
from pgpu_kernels.graphs.passes import WORD_BITS

MAX_LEVELS = 1_000
# A pass gives each node two words per warp lane. A small batch gets more, to occupy the device.
WORDS_PER_PASS, SMALL_BATCH_WORDS = 64, 2**23
_NODES_PER_STRIP = 32


class DistanceSums(NamedTuple):
    """The sums of the distances from each word of sources, and the numbers of pairs."""

    hops: Ints  # int64 (networks, words)
    pairs: Ints  # int64 (networks, words)
    too_deep: np.ndarray  # Per network, whether it reached MAX_LEVELS, which invalidates its sums.


# Its second argument holds each network's sources, in rows of WORD_BITS padded with −1.
type Searcher = Callable[[DisjointUnion, Sequence[Ints], ProgressCallback], DistanceSums]


def allocate_sums(groups: Sequence[Ints]) -> DistanceSums:
    """Allocate zeroed sums for the sources in `groups`."""
    hops, pairs = np.zeros((2, len(groups), max(map(len, groups))), np.int64)
    return DistanceSums(hops, pairs, np.zeros(len(groups), bool))


def build_source_table(groups: Sequence[Ints], words: slice, too_deep: np.ndarray) -> Ints:
    """Return rows `words` of each network's `groups` as one array, with −1 where `too_deep`."""
    table = np.full((len(groups), words.stop - words.start, WORD_BITS), -1, np.int32)
    for k in np.flatnonzero(~too_deep).tolist():
        table[k, : len(groups[k][words])] = groups[k][words]
    return table


def search_with_kernels(
    union: DisjointUnion, groups: Sequence[Ints], on_progress: ProgressCallback
) -> DistanceSums:
    """Implement `Searcher` with pgpu's bit-parallel BFS kernels."""
    gpu, xp, sums = union.gpu, union.gpu.xp, allocate_sums(groups)
    word_count, adjacency = sums.hops.shape[1], union.build_adjacency_lists(union.endpoints)
    strip_starts = np.cumsum(
        [0, *(-(-size // _NODES_PER_STRIP) for size in union.sizes)], dtype=np.int64
    )
    width = WORDS_PER_PASS * max(1, SMALL_BATCH_WORDS // (WORDS_PER_PASS * union.node_count))
    for first in range(0, word_count, width):
        words = slice(first, min(first + width, word_count))
        count = words.stop - first
        sources = xp.asarray(
            build_source_table(groups, slice(first, words.stop + count % 2), sums.too_deep)
        )
        shape = sources.shape[:2]
        visited = xp.zeros((union.node_count, shape[1]), np.uint32)
        state = BfsState(
            union.node_starts,
            xp.asarray(strip_starts),
            source_masks=xp.empty(shape, np.uint32),
            last_levels=xp.zeros(len(groups), np.int64),
            hops=xp.zeros(shape, np.int64),
            pairs=xp.zeros(shape, np.int64),
        )
        gpu.launch_grid_stride(initialise_sources, state.source_masks.size, state, sources, visited)
        visited = visited.view(np.uint64)
        next_visited, threads = xp.empty_like(visited), int(strip_starts[-1]) * visited.shape[1]
        for level in range(1, MAX_LEVELS + 1):
            gpu.launch_grid_stride(
                expand_level, threads, adjacency, state, visited, next_visited, level
            )
            visited, next_visited = next_visited, visited
            on_progress(first / word_count)
            if not (unfinished := gpu.copy_to_host(state.last_levels) == level).any():
                break
        sums.too_deep[unfinished] = True
        sums.hops[:, words] = gpu.copy_to_host(state.hops)[:, :count]
        sums.pairs[:, words] = gpu.copy_to_host(state.pairs)[:, :count]
        del visited, next_visited  # Free them before the next pass allocates.
    return sums


def search_with_cugraph(
    union: DisjointUnion, groups: Sequence[Ints], on_progress: ProgressCallback
) -> DistanceSums:
    """Implement `Searcher` with cuGraph, passing one source from every network in each call."""
    xp, graph, sums = union.gpu.xp, cugraph.CugraphGraph(union), allocate_sums(groups)
    word_count, hops = sums.hops.shape[1], xp.empty(union.node_count, np.int32)
    for word in range(word_count):
        for lane in build_source_table(groups, slice(word, word + 1), sums.too_deep)[:, 0].T:
            sources = (union.batch.node_starts[:-1] + lane)[(lane >= 0) & ~sums.too_deep]
            if not len(sources):
                continue
            nodes, distances = graph.compute_distances(
                xp.asarray(sources.astype(np.int32)), MAX_LEVELS
            )
            hops[nodes] = distances * (distances != cugraph.UNREACHED)
            sums.hops[:, word] += union.sum_by_network(hops)
            sums.pairs[:, word] += union.sum_by_network(hops > 0)
            sums.too_deep[union.sum_by_network(hops >= MAX_LEVELS) > 0] = True
            on_progress(word / word_count)
    return sums


def _group_all_sources(node_count: int) -> Ints:
    lanes = np.arange(node_count + -node_count % WORD_BITS, dtype=np.int32)
    lanes[node_count:] = -1
    return lanes.reshape(-1, WORD_BITS)


def compute_path_lengths(
    union: DisjointUnion, keys: Sequence[int], search: Searcher, on_progress: ProgressCallback
) -> list[MeasureValues]:
    """Return each network's column values, exact or sampled according to its size."""
    if not len(union.endpoints):
        return [make_exact_values(0, 0) for _ in keys]
    samples = list(map(sample_sweep_groups, union.sizes, keys))
    group_all = functools.cache(_group_all_sources)
    groups = [group_all(n) if s is None else s for n, s in zip(union.sizes, samples, strict=True)]
    sums, rows = search(union, groups, on_progress), list[MeasureValues]()
    for k, key in enumerate(keys):
        hops, pairs = sums.hops[k, : len(groups[k])], sums.pairs[k, : len(groups[k])]
        get_network = functools.partial(union.download_network, k)
        if sums.too_deep[k]:
            rows.append(HostValues(compute_path_values(get_network(), key)))
        elif samples[k] is None:
            rows.append(make_exact_values(int(hops.sum()), int(pairs.sum())))
        else:
            values = make_sweep_values(hops, pairs, union.sizes[k], get_network)
            rows.append(values if values["path_length_sampled"] else HostValues(values))
        on_progress(1.0)
    return rows
