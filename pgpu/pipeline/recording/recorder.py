"""The main thread's work during a run: commit finished records, and fit completed points."""

import itertools
import time
from collections.abc import Sequence

from pgpu.measures import MANDATORY_MEASURE
from pgpu.pipeline.planning.plan import Plan, Status
from pgpu.pipeline.planning.tasks import Task, count_networks, estimate_total_seconds
from pgpu.pipeline.recording.device_usage import DeviceUsage
from pgpu.pipeline.recording.remaining_time import RemainingTimeEstimator
from pgpu.store.database import Provenance
from pgpu.store.overflow import RunStore
from pgpu.store.records import Record
from pgpu.store.results import DEGREE_HISTOGRAM
from pgpu.store.summary import PooledFit, fit_pooled_degrees


class Recorder:
    """Any thread may append to `pending_records`. A record is removed only once it is committed."""

    def __init__(
        self,
        store: RunStore,
        plan: Plan,
        tasks: Sequence[Task],
        provenance: Provenance,
        summarize: bool = True,
    ) -> None:
        self.pending_records: list[Record] = []
        self.fits: dict[str, PooledFit] = {}
        self._store, self._plan, self._provenance = store, plan, provenance
        self._seed, counts = store.get_seed_and_stream_version()[0], count_networks(tasks)
        self._remaining_by_point = {model.label: count for model, count in counts.items()}
        self._total_count, self._total_seconds = counts.total(), estimate_total_seconds(tasks)
        self._unfitted_labels: dict[str, None] = {}
        self._fitting_enabled = summarize and not plan.shard  # The merge fits a shard's points.
        self._device_usage, self._time_estimator = DeviceUsage(), RemainingTimeEstimator(tasks)
        self._committed_count = 0
        self._timed_count = 0  # The pending records already passed to the time estimator.
        self._committed_seconds = self._store_seconds = 0.0
        self._start_time = self._next_commit_time = self._last_estimate_time = time.monotonic()

    def _commit_batch(self, records: list[Record], start: float) -> None:
        """Commit `records`, a prefix of `pending_records` that is all rollbacks or has none."""
        sign = -1 if records and records[0].is_rollback else 1
        device_usage = self._device_usage.with_records(records)
        provenance = self._provenance | device_usage.to_provenance()
        provenance["seconds"] = round(start - self._start_time, 3)
        provenance["store_seconds"] = round(self._store_seconds, 4)
        if sign < 0:
            self._store.merge_overflow()
            self._store.remove_records(records)
        self._store.add_records(records if sign > 0 else [], provenance)
        del self.pending_records[: len(records)]
        self._device_usage = device_usage
        self._timed_count = max(0, self._timed_count - len(records))
        for record in records:
            self._committed_count += sign
            self._committed_seconds += sign * record.planned_seconds
            self._remaining_by_point[record.label] -= sign
            if not self._remaining_by_point[record.label]:
                self._unfitted_labels[record.label] = None
            elif record.is_rollback:
                self._unfitted_labels.pop(record.label, None)
                self.fits.pop(record.label, None)

    def _update_time_estimate(self, compiling: bool = False) -> None:
        """Pass new records to the time estimator. Time spent `compiling` is excluded."""
        now, arrived = time.monotonic(), self.pending_records[self._timed_count :]
        finished = [record for record in arrived if not record.is_rollback]
        self._time_estimator.advance(0 if compiling else now - self._last_estimate_time, finished)
        self._last_estimate_time, self._timed_count = now, self._timed_count + len(arrived)

    def commit(self) -> None:
        """Commit all pending records."""
        start, records = time.monotonic(), self.pending_records.copy()
        self._update_time_estimate()
        batches = [list(batch) for _, batch in itertools.groupby(records, lambda r: r.is_rollback)]
        for batch in batches or [[]]:
            self._commit_batch(batch, start)
        duration = time.monotonic() - start
        self._store_seconds += duration
        # A commit blocks on disk I/O. Limit that to 1% of the time, but wait at most a second.
        self._next_commit_time = start + duration + min(100 * duration, 1.0)

    def process_pending(self) -> None:
        """Commit if a commit is due, then fit completed points for up to 0.2 seconds."""
        has_rollback = any(record.is_rollback for record in self.pending_records)
        if has_rollback or (self.pending_records and time.monotonic() >= self._next_commit_time):
            self.commit()
        deadline = time.monotonic() + 0.2
        while (
            self._fitting_enabled
            and self._unfitted_labels
            and not self._store.has_overflow
            and time.monotonic() < deadline
        ):
            label, _ = self._unfitted_labels.popitem()
            histograms = self._store.get_arrays(label)[MANDATORY_MEASURE, DEGREE_HISTOGRAM].values()
            seed, xmin = self._seed, self._provenance["xmin"]
            self.fits[label] = fit_pooled_degrees(histograms, label, seed, xmin)

    def get_status(self, in_progress_seconds: float = 0.0, compiling: bool = False) -> Status:
        """Return the status. `in_progress_seconds` is the planned time of partly finished work."""
        self._update_time_estimate(compiling)
        done, seconds = self._committed_count, self._committed_seconds + in_progress_seconds
        for record in self.pending_records.copy():
            sign = -1 if record.is_rollback else 1
            done, seconds = done + sign, seconds + sign * record.planned_seconds
        fraction = min(seconds / self._total_seconds, 1.0) if done < self._total_count else 1.0
        remaining = self._time_estimator.remaining_seconds
        return Status(self._plan, done, self._total_count, fraction, remaining, compiling)
