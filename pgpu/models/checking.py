"""`pgpu.check_model`: test that a user's model builds valid networks that depend only on a key."""

import functools
import inspect
from collections.abc import Iterator, Sequence

from pgpu.errors import ParameterError
from pgpu.graph.digest import compute_network_digest
from pgpu.graph.network import Network, as_network
from pgpu.measures.custom import normalize_values
from pgpu.models.base import Model, validate_model
from pgpu.plugins.fingerprint import preserve_fingerprints
from pgpu.plugins.loading import wrap_user_errors
from pgpu.plugins.worker_process import WorkerProcess

_REPLICATE_COUNT = 3


def _build_replicate(model: Model, replicate: int) -> Network:
    with wrap_user_errors(f"growing replicate {replicate} of {model.label}"):
        return as_network(model.build(model.key(1, replicate)), "the result of build")


def _hash_network(net: Network) -> bytes:
    facts = [
        (name, value.tolist() if hasattr(value, "tolist") else value)
        for name, value in normalize_values(net.facts).items()
    ]
    return compute_network_digest(net).tobytes() + str(facts).encode()


def _hash_replicates(model: Model, replicates: Sequence[int]) -> Iterator[bytes]:
    return (_hash_network(_build_replicate(model, replicate)) for replicate in replicates)


def _find_network_error(model: Model, net: Network) -> str:
    """Describe how `net` is invalid or contradicts `model`'s declarations, or return ""."""
    try:
        Network(edges=net.edges, xy=net.xy, nodes=net.nodes)  # `trusted=True` skips validation.
        normalize_values(net.facts)
    except (TypeError, ValueError) as error:
        return f"builds an invalid network: {error}"
    if not model.spatial and net.xy is not None:
        return "has spatial = False, but its networks have positions"
    if type(model).nodes is not Model.nodes and net.nodes > model.nodes:
        return f"declares nodes = {model.nodes:,}, but built a network with {net.nodes:,}"
    if type(model).max_edges is not Model.max_edges and len(net.edges) > model.max_edges:
        return (
            f"declares max_edges = {model.max_edges:,}, but built a network with {len(net.edges):,}"
        )
    return ""


def check_model(model: Model | type[Model], *, random: bool = True) -> bool:
    """Check that a model builds valid networks, and that they depend only on their key.

    It builds three networks, and rebuilds them in reverse order in a new process. This detects
    random numbers that are not derived from the key, state kept between calls, and dependence on
    the iteration order of a set.

    Parameters
    ----------
    model : Model, or a subclass of it
        Small parameter values are enough. A class is instantiated with its defaults.
    random : bool, optional
        Pass False for a model, such as a lattice, whose replicates are meant to be equal.

    Returns
    -------
    bool
        Always True. A failure raises an exception, so that a script cannot ignore it.

    Raises
    ------
    PgpuError
        If a check fails. The message gives the cause and the remedy.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.check_model(pgpu.Apollonian(n=20))
    True
    """
    if inspect.isclass(model) and issubclass(model, Model):
        with wrap_user_errors(f"making the default {model.__name__}", passthrough=ParameterError):
            model = model()
    validate_model("model", model)
    assert isinstance(model, Model)
    with WorkerProcess() as worker, preserve_fingerprints([type(model)]):
        digests = []
        for replicate in range(_REPLICATE_COUNT):
            if problem := _find_network_error(model, net := _build_replicate(model, replicate)):
                raise ParameterError("model", f"{model.label} {problem}")
            digests.append(_hash_network(net))
        hash_in_reverse = functools.partial(_hash_replicates, model, range(_REPLICATE_COUNT)[::-1])
        worker_digests = list(worker.stream_results(hash_in_reverse, [type(model)]))[::-1]
    remedy = "draw every random number from np.random.default_rng(key)"
    if worker_digests != digests:
        problem = "is not deterministic: one key gave two networks"
        other_remedies = "keep no state between calls, and sort a set before iterating over it"
        raise ParameterError(
            "model", f"{model.label} {problem}. In build, {remedy}, {other_remedies}"
        )
    if random and len(set(digests)) == 1:
        problem = (
            f"gave the same network for {_REPLICATE_COUNT} keys, so its replicates would be equal"
        )
        raise ParameterError("model", f"{model.label} {problem}: {remedy}, or pass random=False")
    return True
