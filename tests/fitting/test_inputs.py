"""Every fit interprets a graph, a mapping and a Series correctly, or rejects them."""

import functools
from collections import Counter

import igraph
import networkx as nx
import pandas as pd
import pytest

import pgpu
from pgpu.errors import ParameterError

GRAPH = nx.barabasi_albert_graph(3000, 2, seed=1)
DEGREES = [degree for _, degree in GRAPH.degree]
COUNTS = pd.Series(DEGREES).value_counts()
FITS = [
    pgpu.fit_power_law,
    pgpu.estimate_exponent,
    pgpu.compare_distributions,
    functools.partial(pgpu.goodness_of_fit, resamples=3),
]


@pytest.mark.parametrize("fit", FITS)
def test_graphs_and_keyed_histograms_give_the_fit_of_their_degrees(fit):
    expected = fit(DEGREES)
    for graph in GRAPH, igraph.Graph.from_networkx(GRAPH), pgpu.Network.from_networkx(GRAPH):
        assert fit(graph) == expected
    assert fit(pd.Series(dict(GRAPH.degree))) == expected
    for histogram in COUNTS, Counter(DEGREES), {0: 7, 10**15: 0, **Counter(DEGREES)}:
        assert fit(histogram=histogram) == expected


def test_keyed_histograms_are_pooled_and_repeated_keys_are_summed():
    expected = pgpu.fit_power_law(DEGREES * 2)
    assert pgpu.estimate_exponent(histograms=[COUNTS, Counter(DEGREES)]).fit == expected
    assert pgpu.fit_power_law(histogram=pd.concat([COUNTS, COUNTS])) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"degrees": COUNTS}, "ambiguous"),
        ({"degrees": Counter(DEGREES)}, "ambiguous"),
        ({"degrees": dict(GRAPH.degree)}, "pass its values"),
        ({"degrees": GRAPH.nodes}, "NodeView"),
        ({"degrees": Counter(DEGREES).keys()}, "dict_keys"),
        ({"histogram": GRAPH}, "Graph"),
        ({"histogram": COUNTS / COUNTS.sum()}, "integers"),
        ({"histogram": COUNTS.reset_index()}, "integers"),
        ({"histogram": {"hub": 100}}, "integers"),
    ],
)
def test_ambiguous_or_invalid_input_is_rejected(arguments, message):
    with pytest.raises(ParameterError, match=message):
        pgpu.fit_power_law(**arguments)
