"""Estimate the remaining time of a run from the measured time of each point."""

from collections import defaultdict
from collections.abc import Sequence

from pgpu.pipeline.planning.tasks import Task
from pgpu.store.records import Record


class RemainingTimeEstimator:
    """Corrects the planned times, whose error can be large and differs between points.

    The elapsed time between two results is divided among their points. A started point uses its
    own ratio of elapsed to planned time, and an unstarted point uses the ratio of the entire run.
    """

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._planned_by_point = defaultdict[str, float](float)
        for task in tasks:
            self._planned_by_point[task.label] += task.seconds * len(task.replicates)
        self._unstarted_seconds = sum(self._planned_by_point.values())
        # The planned seconds completed and the seconds elapsed: per active point, and in total.
        self._active_points: dict[str, tuple[float, float]] = {}
        self._completed_seconds = self._elapsed_seconds = self._seconds_since_result = 0.0

    def advance(self, seconds: float, records: Sequence[Record]) -> None:
        """Add `seconds` of elapsed time, during which `records` were finished."""
        self._seconds_since_result += seconds
        if not (planned := sum(record.planned_seconds for record in records)):
            return
        for record in (record for record in records if record.label in self._planned_by_point):
            if record.label not in self._active_points:
                self._unstarted_seconds -= self._planned_by_point[record.label]
            completed, elapsed = self._active_points.get(record.label, (0, 0))
            completed += record.planned_seconds
            elapsed += self._seconds_since_result * record.planned_seconds / planned
            self._active_points[record.label] = completed, elapsed
            if completed + record.planned_seconds / 2 > self._planned_by_point[record.label]:
                del self._active_points[record.label], self._planned_by_point[record.label]
        self._completed_seconds += planned
        self._elapsed_seconds += self._seconds_since_result
        self._seconds_since_result = 0

    @property
    def remaining_seconds(self) -> float | None:
        """The estimated time to completion, or None until the first network is finished."""
        if not self._completed_seconds:
            return None
        active = sum(
            (self._planned_by_point[label] - completed) * elapsed / completed
            for label, (completed, elapsed) in self._active_points.items()
        )
        unstarted = self._unstarted_seconds * self._elapsed_seconds / self._completed_seconds
        # With `abs`, the estimate for an overdue network grows with its delay.
        return abs(active + unstarted - self._seconds_since_result)
