"""Build a ring lattice node by node, with preferential shortcuts.

A shortcut from node i goes to an earlier node beyond ring distance k/2. Those nodes form one
interval, in which i's only neighbours are its own shortcuts, so the candidates are counted without
a search. Targets are sampled from all edge ends and earlier nodes, and non-candidates are rejected.
"""

import numpy as np

from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.sampling import sample_preferential
from pgpu_kernels.draws import draw, scale_to_uniform


def grow_small_world(n: int, k: int, p: float, keep_ring: bool, key: int) -> Ints:
    """Return the edges. A shortcut replaces its ring edge unless `keep_ring`."""
    ends = np.empty(n * k * (1 + keep_ring), np.int32)
    return ends[: _write_edges(ends, np.zeros(n, np.int32), k // 2, p, keep_ring, key)].reshape(
        -1, 2
    )


@compiled_in_place
def _write_edges(
    ends: Ints, last_source: Ints, radius: int, p: float, keep_ring: bool, key: int
) -> int:
    n = len(last_source)
    end_count = draw_count = 0
    for node in range(n):
        first, stop = max(0, node + radius + 1 - n), node - radius
        candidate_count = stop - first
        for step in range(1, radius + 1):
            has_shortcut = scale_to_uniform(draw(key, draw_count)) < p and candidate_count > 0
            draw_count += 1
            if keep_ring or not has_shortcut:
                ends[end_count] = node
                ends[end_count + 1] = node - step if step <= node else node - step + n
                end_count += 2
            while has_shortcut:
                index = sample_preferential(draw(key, draw_count), end_count, node, 1.0)
                draw_count += 1
                target = ends[index] if index < end_count else index - end_count
                if first <= target < stop and last_source[target] != node:
                    last_source[target] = node
                    ends[end_count], ends[end_count + 1] = node, target
                    end_count += 2
                    candidate_count -= 1
                    break
    return end_count
