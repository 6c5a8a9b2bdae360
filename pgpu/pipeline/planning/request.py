"""The inputs of a run: `Request` determines the results, `ExecutionConfig` only the speed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pgpu.errors import ParameterError
from pgpu.measures import DEFAULT_MEASURES
from pgpu.measures.base import Measure
from pgpu.measures.custom import MeasuresLike, resolve_measures
from pgpu.models.base import Model, validate_model
from pgpu.pipeline.planning.engines import DEVICES, ENGINES, MAX_WORKERS
from pgpu.pipeline.planning.plan import Status
from pgpu.runtime.validation import MAX_REPLICATES, validate_choice, validate_integer

if TYPE_CHECKING:
    from distributed import Client


# The address of a Dask scheduler, or a connected client.
type Scheduler = str | Client
type ProgressCallback = Callable[[Status], object]


@dataclass(frozen=True, init=False)
class Request:
    """Replicates `start` to `replicates` − 1 of `model`, and the `measures` to compute on them.

    The `degrees` measure is always included. Spatial measures are dropped for a non-spatial model.
    """

    model: Model
    replicates: int
    measures: tuple[Measure, ...]
    start: int

    def __init__(
        self,
        model: Model,
        replicates: int = 20,
        measures: MeasuresLike = DEFAULT_MEASURES,
        start: int = 0,
    ) -> None:
        validate_model("models", model)
        vars(self).update(
            model=model,
            start=start,
            replicates=validate_integer("replicates", replicates, 1, MAX_REPLICATES),
            measures=tuple(
                each for each in resolve_measures(measures) if model.spatial or not each.spatial
            ),
        )


@dataclass(frozen=True)
class ExecutionConfig:
    """The hardware and reporting options of a run.

    workers: the number of local threads. The default is one per available core.
    device, engine: as in `pgpu.grow`.
    metrics: the GPU backend for path length and clustering: auto, cugraph or native.
    scheduler: the address of a Dask scheduler, or a `distributed.Client`.
    progress: True for a progress bar, or a callback that receives a `Status` before the work
        starts and then several times per second.
    """

    workers: int | None = None
    device: str = "auto"
    engine: str = "auto"
    metrics: str = "auto"
    scheduler: Scheduler | None = None
    progress: ProgressCallback | bool | None = None

    def __post_init__(self) -> None:
        if not (
            self.progress is None or isinstance(self.progress, bool) or callable(self.progress)
        ):
            raise ParameterError("progress", f"must be True or a function, got {self.progress!r}")
        validate_choice("device", self.device, DEVICES)
        validate_choice("engine", self.engine, ENGINES)
        if self.metrics != "auto":
            from pgpu.measures.gpu_batch import METRICS_CHOICES

            validate_choice("metrics", self.metrics, METRICS_CHOICES)
        if self.workers is not None:
            vars(self)["workers"] = validate_integer("workers", self.workers, 1, MAX_WORKERS)
            if self.scheduler is not None:
                raise ParameterError("workers", "has no effect on a cluster, which has its own")
