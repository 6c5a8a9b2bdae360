"""Reference implementations of the searches, on NetworkX graphs."""

import statistics
from collections import deque

import networkx as nx

from pgpu_kernels.draws import draw, scale_to_integer


def to_graph(net):
    graph = nx.empty_graph(net.nodes)
    graph.add_edges_from(net.edges.tolist())
    return graph


def find_two_hop_neighbourhood(graph, node):
    return nx.single_source_shortest_path_length(graph, node, cutoff=2)


def run_walk(graph, source, target, choose):
    """`choose(node, visited)` picks an unvisited neighbour."""
    path, visited = [source], {source}
    while target not in find_two_hop_neighbourhood(graph, path[-1]):
        while visited.issuperset(graph[path[-1]]):
            path.pop()
        path.append(choose(path[-1], visited))
        visited.add(path[-1])
    return len(visited)


def run_greedy_search(graph, source, target, score):
    def choose_best(node, visited):
        return min(set(graph[node]) - visited, key=lambda other: (-score(other), other))

    return run_walk(graph, source, target, choose_best)


def run_depth_first_search(graph, source, target, key):
    """Use pgpu's draws: sample neighbours without replacement, skipping visited ones."""
    untried, path, visited, draw_count = {}, [source], {source}, 0
    while target not in find_two_hop_neighbourhood(graph, path[-1]):
        node = path[-1]
        while node in visited:
            options = untried.setdefault(path[-1], list(graph[path[-1]]))
            if not options:
                path.pop()
                continue
            index = scale_to_integer(draw(key, draw_count), len(options))
            draw_count += 1
            options[0], options[index] = options[index], options[0]
            node = options.pop(0)
        path.append(node)
        visited.add(node)
    return len(visited)


def run_breadth_first_search(graph, source, target):
    queue, seen, looks = deque([source]), {source}, 1
    while target not in find_two_hop_neighbourhood(graph, node := queue.popleft()):
        queue.extend(other for other in graph[node] if other not in seen)
        seen.update(graph[node])
        looks += 1
    return looks


def run_searches(graph, sources, targets, seed):
    """Yield the expected fields of `pgpu.search` for each pair of `sources` and `targets`."""
    for sample, (source, target) in enumerate(zip(sources, targets, strict=True)):
        distance = nx.single_source_shortest_path_length(graph, source)
        others = [hops for hops in distance.values() if hops]
        yield {
            "power_law": run_greedy_search(
                graph, source, target, lambda node: len(find_two_hop_neighbourhood(graph, node))
            ),
            "highest_degree": run_greedy_search(graph, source, target, graph.degree),
            "depth_first": run_depth_first_search(
                graph, source, target, draw(draw(seed, 1), 2 * sample + 1)
            ),
            "breadth_first": run_breadth_first_search(graph, source, target),
            "shortest": distance[target],
            "level_max": max(others),
            "level_sum": sum(others),
            "level_median": statistics.median_low(others),
            "component": len(distance),
            "triangles": nx.triangles(graph, source),
        }
