"""The `Model` interface, which is all that commands, sweeps, tables and reports depend on."""

import functools
import hashlib
import inspect
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from pgpu.errors import ParameterError
from pgpu.graph.network import Network, as_network
from pgpu.models import MODELS
from pgpu.models.parameters import ParameterValue, format_label_value, get_parameters

if TYPE_CHECKING:
    from pgpu.gpu.batch import DeviceBatch
    from pgpu.gpu.device import Gpu, ProgressCallback

# Up to this node count, node and edge indices and the engines' index tables fit in int32.
MAX_N = 100_000_000
# The most device memory that growth needs in addition to `GpuEngine.memory`.
MAX_SCRATCH_BYTES = 4 * 10**9
SINGLE_ENGINE_NAME = "only"


class CpuEngine(NamedTuple):
    """A CPU implementation of a model. All engines of a model produce identical networks.

    name: the value of `--engine` that selects it.
    seconds: the estimated time to grow one network.
    grow: returns the network for a stream key.
    automatic: whether `--engine auto` may select it.
    """

    name: str
    seconds: float
    grow: Callable[[int], Network]
    automatic: bool = True

    @property
    def device(self) -> str:
        return "cpu"


class GpuEngine(NamedTuple):
    """A GPU implementation of a model. `name` and `automatic` are as in `CpuEngine`.

    cost: a relative time, used only to rank engines, since a run measures the actual device.
        Infinite if no kernel supports these parameters.
    grow: returns a batch, given instances of this model and their stream keys.
    memory: returns the device bytes needed for one network.
    check: raises `DeviceError` unless a small batch equals the CPU's result.
    """

    name: str
    cost: float
    grow: "Callable[[Gpu, Sequence[Model], Sequence[int], ProgressCallback | None], DeviceBatch]"
    memory: Callable[[], int]
    check: "Callable[[Gpu], None]"
    automatic: bool = True

    @property
    def device(self) -> str:
        return "cuda"


type Engine = CpuEngine | GpuEngine


@dataclass(frozen=True)
class Model(ABC):
    """A network generator with fixed parameter values: one point of a sweep.

    Subclass it as a frozen dataclass whose fields are the parameters, and implement `build`.
    `nodes`, `max_edges`, `seconds` and `memory` are optional estimates for planning a sweep.

    Attributes
    ----------
    name : str
        The `model` column, and part of every network's key. Defaults to the class name.
    spatial : bool
        Set it to False if the networks have no positions.
    flags : mapping
        Maps each Boolean entry of a network's `facts` to the text with which a summary describes
        the networks for which it is true.

    Examples
    --------
    >>> import dataclasses, numpy as np, pgpu
    >>> @dataclasses.dataclass(frozen=True)
    ... class Tree(pgpu.Model):
    ...     n: int = 100
    ...     def build(self, key):
    ...         newer = np.arange(1, self.n)
    ...         older = np.random.default_rng(key).integers(newer)
    ...         return pgpu.Network(edges=np.column_stack([newer, older]))
    >>> pgpu.grow(Tree(n=50))
    Network(nodes=50, edges=49)
    """

    name: ClassVar[str]
    spatial: ClassVar[bool] = True
    flags: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if error := next(_find_declaration_errors(cls), ""):
            raise ParameterError("model", f"{cls.__name__} {error}")
        if "name" not in vars(cls):  # A subclass builds different networks: do not inherit `name`.
            cls.name = cls.__name__
        if subclass_post_init := vars(cls).get("__post_init__"):

            def run_post_init(self: Model) -> None:
                Model.__post_init__(self)
                subclass_post_init(self)

            cls.__post_init__ = run_post_init  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        """Validate and canonicalise each field. This runs before a subclass's `__post_init__`."""
        for name, declaration in get_parameters(type(self)).items():
            object.__setattr__(self, name, declaration.validate_value(name, getattr(self, name)))

    @abstractmethod
    def build(self, key: int) -> Network:
        """Return the network for `key`, deriving every random number from `key`."""

    @property
    def built_in(self) -> bool:
        """Whether pgpu defines this model. False for a user's subclass of a built-in model."""
        return type(self).__module__.startswith("pgpu.models.")

    @property
    def parameters(self) -> dict[str, ParameterValue]:
        """The field values by name, which are also this point's columns in a table."""
        return {name: getattr(self, name) for name in get_parameters(type(self))}

    @property
    def label(self) -> str:
        """The unique identifier of this point, such as `planar n=10000 m=2.0 chi=0.0`."""
        values = (
            f"{name}={format_label_value(getattr(self, name), declaration)}"
            for name, declaration in get_parameters(type(self)).items()
            if not declaration.added_later or getattr(self, name) != declaration.default
        )
        return " ".join([self.name, *values])

    def key(self, seed: int, replicate: int, purpose: str = "growth") -> int:
        """Return the 63-bit key of the random stream for `purpose`: growth or a measure's name."""
        return derive_stream_key(self._get_stream_label(purpose), seed, replicate, purpose)

    def _get_stream_label(self, purpose: str) -> str:
        """Return the text that identifies a stream. Points with equal text share their draws."""
        return self.label

    @classmethod
    def study(cls) -> list[Self]:
        """Return the points that a sweep runs when no axes are given."""
        return [cls()]

    @classmethod
    def get_fit_ranges(cls, mean_degree: float) -> dict[str, tuple[float, float]]:
        """Return ranges that replace the declared ones in a fit to a network of `mean_degree`."""
        return {}

    def engines(self) -> list[Engine]:
        """Return the model's implementations. By default there is one, which calls `build`."""
        return [
            CpuEngine(
                SINGLE_ENGINE_NAME,
                self.seconds(),
                lambda key: as_network(self.build(key), "the result of build"),
            )
        ]

    # Unlike `property`, `cached_property` lets a subclass declare a field with the same name.
    @functools.cached_property
    def nodes(self) -> int:
        """The node count of each network. Defaults to the parameter `n`, or else 1000."""
        n = self.parameters.get("n")
        return n if isinstance(n, int) and n > 0 else 1000

    @functools.cached_property
    def max_edges(self) -> int:
        """An upper bound on the edge count. Defaults to about the bound for a plane graph."""
        return 3 * self.nodes

    @property
    def nearby_edges(self) -> float:
        """The estimated number of edges that pass close to each edge, or 0 if no edges cross."""
        return 0

    @property
    def usual_edges(self) -> float:
        """The estimated edge count, used to predict the run time of measures."""
        return self.max_edges

    @property
    def usual_hops(self) -> float:
        """The estimated mean path length. Searches are much slower when it is large."""
        return math.log(self.nodes + 1)

    def seconds(self) -> float:
        """Estimate the time to grow one network on one core, for scheduling and progress."""
        return 1e-3 + 3e-5 * self.nodes

    def memory(self) -> int:
        """Return an upper estimate of the peak bytes used to grow one network."""
        return 200 * (self.nodes + self.max_edges)


_RESERVED_NAMES = {"name", *vars(Model)} - {"nodes", "max_edges"}


def _find_declaration_errors(model: type[Model]) -> Iterator[str]:
    """Yield the errors in a class body that would conflate distinct points or fail obscurely."""
    for field, annotation in inspect.get_annotations(model).items():
        if field in _RESERVED_NAMES and "ClassVar" not in str(annotation):
            yield f"cannot have a parameter called {field}: pgpu.Model reserves that name"
        if "InitVar" in str(annotation):
            yield f"cannot have the InitVar {field}, which tables would omit; make it a field"
    for name in ("label", "key", "parameters", "built_in"):
        if name in vars(model):
            yield f"cannot define {name}, which pgpu uses to identify points; choose another name"
    for name in ("nodes", "max_edges"):
        if inspect.isfunction(vars(model).get(name)):
            yield f"must define {name} as a number or a @property, not as a method"


def derive_stream_key(label: str, seed: int, replicate: int, purpose: str) -> int:
    """Return the value of `Model.key` for the point with this `label`."""
    text = f"{label} seed={seed} replicate={replicate} {purpose}"
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


def get_engines(model: Model) -> list[Engine]:
    """Return the engines of `model`. A user's model has only the one that calls its `build`.

    Engines inherited from a built-in model would bypass an overridden `build`.
    """
    return model.engines() if model.built_in else Model.engines(model)


def validate_model(parameter: str, model: object) -> None:
    """Raise `ParameterError` for `parameter` unless `model` is a `Model` with a valid name."""
    if not isinstance(model, Model):
        expected = "models" if parameter == "models" else "a model"
        raise ParameterError(
            parameter, f"must be {expected}, such as pgpu.PlanarGrowth(), got {model!r}"
        )
    if not model.built_in:
        prefix = f"has a {type(model).__name__} with the name {model.name!r}"
        if model.name in MODELS and MODELS[model.name].startswith("pgpu."):
            raise ParameterError(
                parameter, f"{prefix}, which a built-in model uses; choose another"
            )
        if not isinstance(model.name, str) or not re.fullmatch(r"\w[\w.+-]*", model.name):
            raise ParameterError(parameter, f"{prefix}; use only letters, digits and _ . + -")
