"""Reference implementations of Densmore's generators, using Python's `random`."""

import itertools
from fractions import Fraction

import networkx as nx


def compute_quotas(n, k, gamma):
    """Return the quotas, exactly for gamma = p/q, by comparing the thresholds' q-th powers."""
    p, q = Fraction(str(gamma)).as_integer_ratio()
    values = sorted(((2 * j + 1) ** q * d**p, d) for d in range(k, n) for j in range(n))
    return sorted((quota for _, quota in values[:n]), reverse=True)


def wire_top_down(quotas, complete):
    graph = nx.path_graph(len(quotas))

    def is_unfilled(node):
        return graph.degree(node) < quotas[node]

    for node in graph:
        for other in range(node + 1, len(quotas)):
            if is_unfilled(node) and is_unfilled(other):
                graph.add_edge(node, other)
        for other in graph if complete else ():
            if is_unfilled(node) and other != node:
                graph.add_edge(node, other)
    return graph


def wire_random_pairs(quotas, by_stubs, random):
    """Run the first step of random wiring."""
    graph = nx.empty_graph(len(quotas))
    while True:
        free_stubs = {node: quotas[node] - degree for node, degree in graph.degree}
        unfilled = [node for node in graph if free_stubs[node]]
        pairs = [pair for pair in itertools.combinations(unfilled, 2) if not graph.has_edge(*pair)]
        if not pairs:
            return graph
        weights = [free_stubs[a] * free_stubs[b] if by_stubs else 1 for a, b in pairs]
        graph.add_edge(*random.choices(pairs, weights)[0])


def grow_bag(n, k, n0, bias, random):
    graph = nx.empty_graph(n0)

    def sample_node(nodes):
        return random.choices(nodes := list(nodes), [graph.degree(v) + bias for v in nodes])[0]

    for node in range(n0, n):
        targets = set()
        while len(targets) < k:
            targets.add(sample_node(range(node)))
        graph.add_edges_from((node, target) for target in targets)
    components = list(nx.connected_components(graph))
    components.remove(main_component := max(components, key=len))
    for component in components:
        graph.add_edge(sample_node(component), sample_node(main_component))
        main_component |= component
    return graph


def grow_small_world(n, k, p, keep_ring, random):
    graph = nx.empty_graph(n)
    for node, step in itertools.product(range(n), range(1, k // 2 + 1)):
        distant_nodes = [j for j in range(node) if min(node - j, n - node + j) > k // 2]
        candidates = [j for j in distant_nodes if j not in graph[node]]
        if has_shortcut := candidates and random.random() < p:
            weights = [graph.degree(j) + 1 for j in candidates]
            graph.add_edge(node, random.choices(candidates, weights)[0])
        if keep_ring or not has_shortcut:
            graph.add_edge(node, (node - step) % n)
    return graph
