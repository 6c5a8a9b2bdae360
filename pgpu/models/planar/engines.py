"""The two CPU engines of planar growth. Each completes a `GrowthState` in place."""

import time

from pgpu.models.planar.direct_engine import grow_directly
from pgpu.models.planar.exhaustive_engine import grow_single_threaded
from pgpu.models.planar.growth_state import GrowthState
from pgpu.models.planar.rank_order_engine import grow_in_rank_order
from pgpu.models.planar.serial_engine import grow_serially
from pgpu.models.planar.visibility_engine import grow_by_visibility
from pgpu.runtime.cores import MIN_PARALLEL_NODES, borrow_idle_cores
from pgpu_kernels.planar.attempts import NEXT_NODE
from pgpu_kernels.planar.random_stream import PROBABILITY_ONE, GrowthParameters

_MIN_IDLE_SECONDS = 0.03  # A sweep's cores are briefly idle between jobs.
# Up to these node counts, at χ = 0 and above it, building any index costs more than it saves.
_MAX_UNINDEXED_NODES = 40, 150


def _estimate_grid_break_even(params: GrowthParameters, chi: int) -> int:
    """Return the measured node count from which the grid search is faster than rank order."""
    m = params.min_edges + params.extra_edge_probability / PROBABILITY_ONE
    one_minus_chi = (PROBABILITY_ONE - chi) / PROBABILITY_ONE
    return (
        min(int(40 / one_minus_chi**1.5 / m**1.6), params.node_count) if one_minus_chi < 0.05 else 0
    )


def _grow_with_grid(growth: GrowthState) -> None:
    """Grow with one thread, until idle cores would speed up a large network."""
    node_count, busy_time = growth.parameters.node_count, time.perf_counter()
    for _ in grow_serially(growth):
        if node_count - growth.progress[NEXT_NODE] >= MIN_PARALLEL_NODES:
            with borrow_idle_cores() as idle_count:
                if not idle_count:
                    busy_time = time.perf_counter()
                elif time.perf_counter() - busy_time > _MIN_IDLE_SECONDS:
                    break
    if growth.should_continue(node_count):
        from pgpu.models.planar.threaded_engine import grow_in_windows  # Rarely needed.

        grow_in_windows(growth)


def grow_indexed(growth: GrowthState) -> None:
    """Grow with a spatial index, from the size at which that is faster than testing every node."""
    if growth.allows_all_crossings:
        grow_directly(growth)
    elif growth.parameters.node_count <= _MAX_UNINDEXED_NODES[int(growth.powers[1] > 0)]:
        grow_in_rank_order(growth, growth.parameters.node_count)
    elif growth.powers[1] == 0:
        grow_by_visibility(growth)
    else:
        stop = _estimate_grid_break_even(growth.parameters, int(growth.powers[1]))
        # Fewer nodes would not repay the time to compile a second method.
        if 8 * stop > growth.parameters.node_count:
            grow_in_rank_order(growth, stop)
        if growth.should_continue(growth.parameters.node_count):
            _grow_with_grid(growth)


def grow_exhaustively(growth: GrowthState) -> None:
    """Run the exhaustive kernel's algorithm on one core."""
    if growth.allows_all_crossings:
        grow_directly(growth)
    else:
        grow_single_threaded(growth)


CPU_ENGINES = {"indexed": grow_indexed, "exhaustive": grow_exhaustively}
