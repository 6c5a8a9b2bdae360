"""A reference implementation of the power-law fit."""

import numpy as np
from scipy import optimize, special


def fit_tail(data, xmin):
    tail = data[data >= xmin]
    mean_log = np.log(tail).mean()

    def compute_cost(alpha):
        return alpha * mean_log + np.log(special.zeta(alpha, xmin))

    alpha = optimize.minimize_scalar(compute_cost, bounds=(1.001, 120), options={"xatol": 1e-10}).x
    values = np.unique(tail)
    observed = (tail >= values[:, None]).mean(axis=1)
    ks = abs(observed - special.zeta(alpha, values) / special.zeta(alpha, xmin)).max()
    return ks, xmin, alpha, len(tail)


def fit_all_tails(data):
    """Return (ks, xmin, alpha, n_tail) for every valid tail, in ascending order of ks."""
    starts = [x for x in np.unique(data)[:-1] if x > 0 and (data >= x).sum() >= 50]
    return sorted(fit_tail(data, x) for x in starts)
