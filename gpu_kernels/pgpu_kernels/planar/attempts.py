"""The main loop of planar growth: draw a position, then add the node or count a rejection.

Engines differ only in how they evaluate one attempt.
"""

from collections.abc import Callable
from typing import NamedTuple

from pgpu_kernels.inlining import Decorator, inlined
from pgpu_kernels.planar.random_stream import GrowthParameters
from pgpu_kernels.types import Count, Int, IntArray, Node

# The indices of the fields of `Progress` in an array.
NEXT_NODE, EDGE_COUNT, ATTEMPT, REJECTION_COUNT = range(4)
REJECTED, DEFERRED = 0, -1


class Progress(NamedTuple):
    """The counters from which growth resumes."""

    next_node: Node
    edge_count: Count
    attempt: Int  # The index of the next attempt.
    rejection_count: Count  # Consecutive rejections since the last node was added.


@inlined
def load_progress(array: IntArray) -> Progress:
    return Progress(array[NEXT_NODE], array[EDGE_COUNT], array[ATTEMPT], array[REJECTION_COUNT])


@inlined
def save_progress(array: IntArray, progress: Progress) -> None:
    array[NEXT_NODE], array[EDGE_COUNT], array[ATTEMPT], array[REJECTION_COUNT] = progress


def make_attempt_loop[State](
    run_attempt: Callable[[State, Progress], Count], decorator: Decorator = inlined
) -> Callable[[State, GrowthParameters, Progress, Node, Count], Progress]:
    """Return an engine's loop, given its `run_attempt(state, progress)`.

    `run_attempt` evaluates attempt `progress.attempt`. It writes the new node's position, writes
    its edges from index `progress.edge_count`, and returns the edge count. Otherwise it returns
    `REJECTED`, or `DEFERRED` to exit the loop without consuming the attempt.
    """

    @decorator
    def run_attempts(
        state: State, params: GrowthParameters, progress: Progress, stop: Node, max_attempts: Count
    ) -> Progress:
        """Run until there are `stop` nodes, or `max_attempts` or `max_rejections` is reached."""
        node, edge_count, attempt, rejections = progress
        attempt_limit = attempt + max_attempts
        while node < stop and attempt < attempt_limit and rejections < params.max_rejections:
            added_edges = run_attempt(state, Progress(node, edge_count, attempt, rejections))
            if added_edges == DEFERRED:
                break
            node, rejections = (node, rejections + 1) if added_edges == REJECTED else (node + 1, 0)
            edge_count, attempt = edge_count + added_edges, attempt + 1
        return Progress(node, edge_count, attempt, rejections)

    return run_attempts
