"""Grow networks of any model on the fastest device. The device never affects the network."""

from collections.abc import Iterator

from pgpu.gpu.device import find_gpu
from pgpu.graph.network import Network
from pgpu.models.base import CpuEngine, Model, validate_model
from pgpu.pipeline.planning.engines import (
    DEVICES,
    MAX_WORKERS,
    select_cpu_engine,
    select_gpu_engine,
)
from pgpu.runtime.cores import get_default_core_count, use_cores
from pgpu.runtime.limits import get_available_memory, require_memory
from pgpu.runtime.validation import MAX_SEED, validate_choice, validate_integer

# The memory limit is not checked for a network that needs at most this much.
_UNCHECKED_BYTES = 2**25
# A network that grows in less time is not worth dispatching to another thread.
MIN_THREAD_SECONDS = 1e-3
# A network that grows in less time uses one core, which saves counting them.
_MIN_PARALLEL_SECONDS = 0.01
# With `auto`, the GPU joins the cores if they need longer than this for one network.
GPU_STARTUP_SECONDS = 5.0


def grow(
    model: Model,
    seed: int = 1,
    replicate: int = 0,
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
) -> Network:
    """Grow one network. It depends only on `model`, `seed` and `replicate`.

    Parameters
    ----------
    model : Model
    seed, replicate : int, optional
        Selects the network of a sweep's row with the same seed and replicate number.
    device : {"auto", "cpu", "cuda"}, optional
        With "auto", a GPU also grows a network that the cores need over five seconds for, and the
        first to finish returns it.
    engine : {"auto", "exhaustive", "indexed"}, optional
        The algorithm, for a model that has several.
    workers : int, optional
        The most CPU threads to use. The default is one per available core.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.grow(pgpu.PlanarGrowth(n=100, m=1), seed=7)
    Network(nodes=110, edges=110)
    """
    return next(grow_replicates(model, replicate, 1, seed, device, engine, workers))


def ensemble(
    model: Model,
    replicates: int = 20,
    seed: int = 1,
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
) -> Iterator[Network]:
    """Yield the networks that `grow` gives for replicates 0, 1, …, prefetching them in batches.

    Parameters
    ----------
    model : Model
    replicates : int, optional
        The number of networks.
    seed, device, engine, workers : optional
        As in `grow`.

    Examples
    --------
    >>> import pgpu
    >>> [net.nodes for net in pgpu.ensemble(pgpu.PlanarGrowth(n=100), replicates=3)]
    [110, 110, 110]
    """
    return grow_replicates(model, 0, replicates, seed, device, engine, workers)


def _grow_on_cores(engine: CpuEngine, key: int, core_count: int) -> Network:
    with use_cores(core_count):
        return engine.grow(key)


def grow_replicates(
    model: Model, first: int, count: int, seed: int, device: str, engine: str, workers: int | None
) -> Iterator[Network]:
    """Validate the arguments, and return a lazy iterator over `count` replicates from `first`."""
    first = validate_integer("replicate", first, 0, MAX_SEED)
    count = validate_integer("replicates", count, 1, MAX_SEED)
    validate_model("model", model)
    seed = validate_integer("seed", seed, 0, MAX_SEED)
    workers = None if workers is None else validate_integer("workers", workers, 1, MAX_WORKERS)
    # Querying the memory limit takes longer than growing a small network.
    if model.memory() > _UNCHECKED_BYTES:
        require_memory(model.label, model.memory(), get_available_memory())
    gpu = find_gpu() if validate_choice("device", device, DEVICES) == "cuda" else None
    cpu_engine = select_cpu_engine(model, engine)
    gpu_engine = select_gpu_engine(model, engine) if gpu else None
    replicates = range(first, first + count)
    keys = (model.key(seed, replicate) for replicate in replicates)
    is_large = cpu_engine.seconds >= _MIN_PARALLEL_SECONDS
    core_count = workers or (get_default_core_count() if is_large else 1)
    has_parallel_jobs = count > 1 and (gpu_engine or cpu_engine.seconds >= MIN_THREAD_SECONDS)
    may_use_gpu = device == "auto" and cpu_engine.seconds > GPU_STARTUP_SECONDS * core_count
    # User code holds the GIL, and may not be thread-safe.
    if model.built_in and (has_parallel_jobs or may_use_gpu):
        # Deferred because the thread pool is slow to import.
        from pgpu.pipeline.execution.ensemble import grow_in_order
        from pgpu.pipeline.planning.request import ExecutionConfig

        return grow_in_order(model, seed, replicates, ExecutionConfig(workers, device, engine))
    if gpu and gpu_engine:
        return (gpu_engine.grow(gpu, [model], [key], None).download()[0] for key in keys)
    return (_grow_on_cores(cpu_engine, key, core_count) for key in keys)
