"""Graphs of many shapes, made without any of pgpu's models."""

import networkx as nx
import numpy as np
from hypothesis import strategies as st

from pgpu.graph.network import Network


def to_network(graph):
    graph = nx.convert_node_labels_to_integers(graph)
    return Network(edges=np.array(graph.edges, int), nodes=len(graph))


def shuffle_network(net, seed=0):
    """Return the same graph with its nodes, edges and endpoints permuted."""
    rng = np.random.default_rng(seed)
    edges = rng.permutation(net.nodes)[rng.permutation(net.edges)]
    return Network(edges=rng.permuted(edges, axis=1), nodes=net.nodes)


def make_disjoint_union(*networks):
    starts = np.cumsum([0, *(net.nodes for net in networks)])
    edges = [net.edges + start for net, start in zip(networks, starts, strict=False)]
    return Network(edges=np.concatenate(edges), nodes=int(starts[-1]))


def attach_trees(net, extra, seed=0):
    """Add `extra` nodes, each joined to one random earlier node."""
    new = np.arange(net.nodes, net.nodes + extra)
    parents = np.random.default_rng(seed).integers(new)
    return Network(edges=np.vstack([net.edges, np.column_stack([new, parents])]))


def make_ring(nodes):
    return Network(edges=np.column_stack([np.arange(nodes), (np.arange(nodes) + 1) % nodes]))


def subdivide_edges(net, length):
    """Replace each edge by a path of `length` edges."""
    inner = net.nodes + np.arange(len(net.edges) * (length - 1)).reshape(len(net.edges), -1)
    chains = np.column_stack([net.edges[:, 0], inner, net.edges[:, 1]])
    return Network(edges=np.column_stack([chains[:, :-1].ravel(), chains[:, 1:].ravel()]))


def make_shapes():
    hubs = to_network(nx.powerlaw_cluster_graph(1500, 2, 0.6, seed=1))
    grid = to_network(nx.grid_2d_graph(25, 60))
    return {
        "hubs": hubs,
        "hubs with trees": attach_trees(hubs, 1500),
        "tree": attach_trees(Network(edges=[(0, 1)]), 1200),
        "path": to_network(nx.path_graph(700)),
        "ring": make_ring(1301),
        "ring with trees": attach_trees(make_ring(900), 900),
        "chains with trees": attach_trees(
            subdivide_edges(to_network(nx.barbell_graph(4, 1)), 70), 400
        ),
        "two rings at a node": Network(
            edges=np.vstack([make_ring(700).edges, 699 + make_ring(90).edges])
        ),
        "strip": to_network(nx.grid_2d_graph(2, 800)),
        "grid": grid,
        "grid with trees": attach_trees(grid, 700),
        "lollipop": to_network(nx.lollipop_graph(40, 300)),
        "dense": to_network(nx.gnp_random_graph(150, 0.5, seed=2)),
        "pieces": to_network(nx.random_geometric_graph(2000, 0.025, seed=3)),
        "mixed": make_disjoint_union(
            grid, Network(edges=[], nodes=3), make_ring(600), hubs, make_ring(3)
        ),
    }


@st.composite
def small_networks(draw):
    nodes = draw(st.integers(1, 14))
    ends = st.integers(0, nodes - 1)
    pairs = draw(st.sets(st.tuples(ends, ends).filter(lambda p: p[0] < p[1]), max_size=40))
    return shuffle_network(Network(edges=sorted(pairs), nodes=nodes))
