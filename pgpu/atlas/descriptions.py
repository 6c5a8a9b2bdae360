"""Reader-facing descriptions of the atlas's names, classes and terms."""

import shlex
from collections.abc import Iterable

from pgpu.measures.search.searches import DEFAULT_SAMPLE_COUNT
from pgpu.models.families.names import Family
from pgpu.reports.page import Terms

_LIST = "Each node gets a quota of edges from a power list."
_RANDOM = f"{_LIST} Pairs of nodes below their quotas are then linked at random"
_TOP_DOWN = "each node in turn links to the nearest later nodes that are below their quotas."
_RING = (
    "A ring is laid node by node, each joined to its K nearest. With probability P, an edge gets a "
    "shortcut to an earlier node, chosen in proportion to its degree + 1."
)
_WIRINGS = {
    "RdE": f"{_RANDOM}, in proportion to the edges that they still lack.",
    "RdN": f"{_RANDOM}, every pair being equally likely.",
    "TdL": f"{_LIST} The nodes form a chain, largest quota first, and {_TOP_DOWN}",
    "TdS": f"{_LIST} The nodes form a chain in random order, and {_TOP_DOWN}",
}
_SIGNS = {
    "+": "The + means that no node is left below its quota, so some may go over.",
    "-": "The - means that no node goes over its quota, so some may stay below.",
}
WIRING_DESCRIPTIONS = {
    **{
        k_meaning + sign: f"{how} {end}"
        for k_meaning, how in _WIRINGS.items()
        for sign, end in _SIGNS.items()
    },
    "Bag": "It starts from N0 nodes and no edges. Each newcomer links to K earlier nodes, chosen "
    "in proportion to their degree + 1.",
    "SmW+": f"{_RING} The + means that the ring's edge stays beside the shortcut.",
    "SmW-": f"{_RING} The - means that the shortcut replaces the ring's edge.",
}
# By class prefix: the meaning of K, then the symbol and the meaning of the third parameter.
_PARAMETER_DESCRIPTIONS = dict.fromkeys(
    _WIRINGS, ("the least quota", "γ", "the exponent of the quotas")
) | {
    "Bag": ("the edges that each newcomer brings", "N0", "the nodes at the start"),
    "SmW": ("the degree in the ring", "P", "the probability of a shortcut"),
}
_TERMS = {
    "dataset": "One network, named by its class, N, K and a third parameter, as in RdE+25-2-2.0",
    "family": "The datasets that differ only in N, with X in its place, as in RdE+X-2-2.0",
    "class": "A way of wiring, such as RdE+",
    "N": "The number of nodes",
    "power list": "A quota of edges for each node, such that the number of nodes of quota k is "
    "proportional to k to the power −γ, from k = K up. Its stubs are the sum of the quotas",
    "root": "The node with the most edges",
    "level": "A node's distance from the root, in hops",
    "sample": f"One of {DEFAULT_SAMPLE_COUNT} nodes drawn at random, or of all N if there are "
    "fewer. Each is the source of a search for a random target",
    "look": "A search's visit to one node, from which it sees every node within two hops. It ends "
    "when it sees its target, so fewer looks are better",
    "power-law search": "It moves to the unvisited neighbour with the most nodes in view",
    "depth-first search": "It moves to a random unvisited neighbour",
    "breadth-first search": "It spreads out from the source",
    "clustering": "The share of a sample's pairs of neighbours that are joined, averaged over the "
    "samples. Densmore's cCoef",
    "characteristic path": "The median, over the samples, of the mean distance from each. "
    "Densmore's charPath",
    "diameter": "The largest distance from a sample, and so a lower bound on the true diameter",
    "least squares": "A line of slope −γ fitted to the counts from the commonest degree up. It "
    "describes the plot, and is no estimate of the exponent. Chi-square is the sum of its squared "
    "residuals, and the standard fit is the root of that for each degree of freedom",
    "P": "The probability that an edge of a small world's ring gets a shortcut. SmW+ keeps that "
    "edge, and SmW- drops it",
    "m": "The edges that each new node of planar growth brings",
    "χ": "The chance that planar growth allows each crossing: 0 for none, 1 for all",
}
SEARCH_TERMS = ("sample", "look", "power-law search", "depth-first search", "breadth-first search")


def build_terms(*words: str) -> Terms:
    return Terms({word: _TERMS[word] for word in words})


def get_third_parameter_symbol(class_name: str) -> str:
    """Return the symbol of the third parameter of `class_name`."""
    return _PARAMETER_DESCRIPTIONS[class_name[:3]][1]


def describe_class_parameters(class_name: str) -> str:
    """Explain the numbers in the dataset names of `class_name`."""
    k_meaning, symbol, third_meaning = _PARAMETER_DESCRIPTIONS[class_name[:3]]
    return (
        f"In a name, the numbers are N, the nodes; K, {k_meaning}; and {symbol}, {third_meaning}."
    )


def describe_family_name(family: Family) -> str:
    """Explain each component of the name of `family`."""
    k_meaning, symbol, third_meaning = _PARAMETER_DESCRIPTIONS[family.class_name[:3]]
    return (
        f"{family.format_name()} is the class {family.class_name} with K = {family.k}, "
        f"{k_meaning}, and {symbol} = {family.third_parameter_text}, {third_meaning}. "
        "X stands for N, the number of nodes."
    )


def format_atlas_command(names: Iterable[str], seed: int) -> str:
    """Return the shell command that builds `names` with `seed`."""
    return shlex.join(["pgpu", "atlas", *names, "--seed", str(seed)])
