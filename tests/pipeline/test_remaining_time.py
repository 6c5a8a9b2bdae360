import pytest

import pgpu
from pgpu.pipeline.planning.tasks import Task
from pgpu.pipeline.recording.remaining_time import RemainingTimeEstimator
from pgpu.store.records import Record


def test_estimate_adapts_to_each_point():
    """The first point takes its planned time, and the second takes 20 times its planned time."""
    tasks = [Task(pgpu.Bag(n), 1, range(10), ()) for n in (10**6, 10**5)]
    jobs = [(task, factor * task.seconds) for task, factor in zip(tasks, (1, 20), strict=True)]
    estimator, expected = RemainingTimeEstimator(tasks), 10 * sum(seconds for _, seconds in jobs)
    assert estimator.remaining_seconds is None
    for task, seconds in jobs:
        for replicate in task.replicates:
            estimator.advance(seconds, [Record(task.label, replicate, "", task.seconds, {}, {})])
            expected -= seconds
            if task is tasks[1]:
                assert estimator.remaining_seconds == pytest.approx(expected, abs=1e-9)


def test_estimate_grows_while_network_is_overdue():
    task = Task(pgpu.Bag(10), 1, range(2), ())
    estimator = RemainingTimeEstimator([task])
    estimator.advance(1, [Record(task.label, 0, "", task.seconds, {}, {})])
    estimator.advance(30, [])
    assert estimator.remaining_seconds == pytest.approx(29)


def test_planned_time_includes_rejections_of_dense_planar_growth():
    sparse, dense = (pgpu.PlanarGrowth(10**6, m, 0.05).seconds() for m in (2, 3))
    assert dense > 2 * sparse
