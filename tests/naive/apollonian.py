"""A reference implementation of docs/apollonian.md. It imports nothing from pgpu."""

import math

import numpy as np


def compute_face_probabilities(log_areas, beta):
    """Return the probability of selecting each face."""
    scores = np.sign(beta) * np.array(log_areas)
    relative_scores = scores - scores.max()
    weights = (
        1.0 * (relative_scores > -1e-9) if math.isinf(beta) else np.exp(abs(beta) * relative_scores)
    )
    return weights / weights.sum()


def grow_edges(n, beta, trisect, rng):
    """Return the edges. Log areas keep this correct where positions would lose precision."""
    edges, faces, log_areas = [(1, 0), (2, 0), (2, 1)], [(0, 1, 2)], [0.0]
    for node in range(3, n + 3):
        totals = compute_face_probabilities(log_areas, beta).cumsum()
        chosen = totals.searchsorted(rng.random() * totals[-1], "right")
        (a, b, c), log_area = faces.pop(chosen), log_areas.pop(chosen)
        edges += [(node, a), (node, b), (node, c)]
        faces += [(node, b, c), (a, node, c), (a, b, node)]
        log_areas += list(log_area + np.log([1 / 3] * 3 if trisect else rng.dirichlet([1, 1, 1])))
    return np.array(edges)


def compute_area(xy, face):
    (ax, ay), (bx, by), (cx, cy) = (xy[node] for node in face)
    return ((bx - ax) * (cy - ay) - (by - ay) * (cx - ax)) / 2


def replay_growth(xy, edges, beta, rng):
    """Replay a network's growth from its positions and edges.

    Return the quantile by area of each selected face, which is uniform if faces are selected as
    defined, and the area fractions of the three faces that each node created.
    """
    faces, log_areas = [(0, 1, 2)], [math.log(compute_area(xy, (0, 1, 2)))]
    quantiles, fractions = [], []
    for node in range(3, len(xy)):
        corners = sorted(edges[3 * node - 6 : 3 * node - 3, 1])
        chosen = [sorted(face) for face in faces].index(corners)
        probabilities = compute_face_probabilities(log_areas, beta)
        order = np.argsort(log_areas, kind="stable").tolist()
        assert probabilities[chosen] > 0
        quantiles.append(
            probabilities[order[: order.index(chosen)]].sum() + rng.random() * probabilities[chosen]
        )
        (a, b, c), log_area = faces.pop(chosen), log_areas.pop(chosen)
        faces += [(node, b, c), (a, node, c), (a, b, node)]
        log_areas += [math.log(compute_area(xy, face)) for face in faces[-3:]]
        fractions.append(np.exp(np.array(log_areas[-3:]) - log_area))
    return quantiles, fractions
