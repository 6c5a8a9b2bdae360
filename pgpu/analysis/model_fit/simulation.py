"""Run several searches in step, so that each round of their simulations is one pipeline run."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pgpu.analysis.model_fit.statistics import Observation
from pgpu.models.base import Model
from pgpu.pipeline.planning.request import ExecutionConfig, Request
from pgpu.pipeline.run import OutputConfig, run_pipeline
from pgpu.runtime.arrays import Floats

# Yields a network count for each model, and receives arrays of shape (networks, statistics).
type Search[Result] = Generator[Mapping[Model, int], list[Floats], Result]


def get_first_replicate(model: Model, seed: int) -> int:
    """Give each point its own replicate numbers, since spatial models share positions for one."""
    return model.key(seed, 0, "fit") >> 10


@dataclass(frozen=True)
class Simulator:
    """Caches simulated statistics, which serve all observations that have the same columns."""

    seed: int
    execution: ExecutionConfig
    output: OutputConfig | None = None
    _samples: dict[Model, Floats] = field(default_factory=dict)

    def run_searches[Result](
        self, searches: Sequence[Search[Result]], observation: Observation
    ) -> list[Result]:
        """Return the result of each of `searches`."""
        requests, results = {search: next(search) for search in searches}, {}
        while requests:
            by_count = sorted((i for r in requests.values() for i in r.items()), key=lambda i: i[1])
            self._simulate_missing(dict(by_count), observation)
            for search, counts in list(requests.items()):
                try:
                    requests[search] = search.send(
                        [self._samples[m][:n] for m, n in counts.items()]
                    )
                except StopIteration as stop:
                    results[search] = stop.value
                    del requests[search]
        return [results[search] for search in searches]

    def _simulate_missing(self, counts: Mapping[Model, int], observation: Observation) -> None:
        requests = []
        for model, count in counts.items():
            first = get_first_replicate(model, self.seed)
            if (cached_count := len(self._samples.get(model, ()))) < count:
                start = first + cached_count
                requests.append(Request(model, first + count, observation.measures, start))
        if not requests:
            return
        results = run_pipeline(requests, self.seed, self.execution, self.output, summarize=False)
        columns = [results.column_schema.column_names.get(key, "") for key in observation.values]
        table = results.select(request.model for request in requests).realisations
        values = table.reindex(columns=columns).to_numpy(float, na_value=np.nan)
        row_indices = {replicate: row for row, replicate in enumerate(table["replicate"].tolist())}
        for request in requests:
            new = values[[row_indices[r] for r in range(request.start, request.replicates)]]
            self._samples[request.model] = np.vstack(
                [self._samples.get(request.model, new[:0]), new]
            )
