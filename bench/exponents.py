"""Time the exponents' errors, and calibrate the errors and the findings.

`python -m bench.exponents` runs the calibration. It prints the findings for distributions and
models whose answer is known, and how often ± 1.96 errors cover the mean over seeds at each point
of the default sweep. It exits with 1 if either misses its target.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import pgpu
from bench.timing import Settings, Timing, measure_seconds
from pgpu.fitting.exponent import Exponent
from pgpu.fitting.findings import CUT_OFF, EXPONENTIAL, PLAUSIBLE, SHORT_TAIL, TOO_FEW
from pgpu.runtime.arrays import Floats, Ints

REPLICATES, TARGET_RATE = 20, 0.9
_DEGREES = np.arange(1.0, 20_000)
# The weights of the degrees from 1 up, the expected finding, and the exponent if there is one.
_DISTRIBUTIONS: dict[str, tuple[Floats, str, float | None]] = {
    "k^−2.5": (_DEGREES**-2.5, PLAUSIBLE, 2.5),
    "k^−3 past a flat body": (np.maximum(_DEGREES, 10) ** -3, PLAUSIBLE, 3),
    "k^−2.5 exp(−0.01k)": (_DEGREES**-2.5 * np.exp(-0.01 * _DEGREES), CUT_OFF, None),
    "k^−1.5 exp(−0.1k)": (_DEGREES**-1.5 * np.exp(-0.1 * _DEGREES), CUT_OFF, None),
    # The shifted law fits these two, although they have no power-law tail.
    "two exponentials": (np.exp(-_DEGREES / 2) + 0.05 * np.exp(-_DEGREES / 4), SHORT_TAIL, None),
    "lognormal, σ = 0.6": (stats.lognorm.pdf(_DEGREES, 0.6, scale=np.e), SHORT_TAIL, None),
    "geometric": (1.5 ** -(_DEGREES.clip(max=1000)), EXPONENTIAL, None),
    "Poisson": (stats.poisson.pmf(_DEGREES, 6), EXPONENTIAL, None),
    "k^−4 up to 7": (np.where(_DEGREES <= 7, _DEGREES**-4, 0), TOO_FEW, None),
}
_MODELS: dict[pgpu.Model, tuple[str, float | None]] = {
    **{pgpu.Bag(10_000, k=2, bias=bias): (PLAUSIBLE, 3 + bias / 2) for bias in (1, 4, 8)},
    pgpu.Bag(10_000, k=2, bias=40): (SHORT_TAIL, None),
    pgpu.Apollonian(10_000, beta=0): (PLAUSIBLE, 3),
    pgpu.Apollonian(10_000, beta=-1): (EXPONENTIAL, None),
}


def _compute_histograms(
    model: pgpu.Model, seed: int, cache_directory: Path | None = None
) -> Sequence[Ints]:
    """Return one ensemble's degree histograms, cached in `cache_directory` if it is given."""
    file = cache_directory and cache_directory / f"{model.label} seed={seed}.npz"
    if file and file.exists():
        with np.load(file) as archive:
            return list(archive.values())
    histograms = [np.bincount(net.degrees) for net in pgpu.ensemble(model, REPLICATES, seed, "cpu")]
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(file, *histograms)
    return histograms


def _estimate_exponents(
    model: pgpu.Model, seeds: Iterable[int], cache_directory: Path | None
) -> list[Exponent]:
    return [
        pgpu.estimate_exponent(histograms=_compute_histograms(model, s, cache_directory), seed=s)
        for s in seeds
    ]


def _meets_target(hits: int, trials: int) -> bool:
    """Test whether `hits` of `trials` is consistent with `TARGET_RATE`, at the 1% level."""
    return bool(stats.binom.cdf(hits, trials, TARGET_RATE) > 0.01)


def _count_covered(estimates: Iterable[tuple[float, float | None]]) -> int:
    values, errors = np.array(list(estimates), float).T
    return int((abs(values - values.mean()) <= 1.96 * errors).sum())


def _format_findings(exponents: list[Exponent]) -> str:
    return ", ".join(
        f"{n} {name}" for name, n in Counter(e.finding for e in exponents).most_common()
    )


def _check_findings(
    name: str, exponents: list[Exponent], finding: str, exact: float | None
) -> bool:
    """Print a row of the table of findings, and return whether it meets the target."""
    passed, numbers = (
        _meets_target(sum(e.finding == finding for e in exponents), len(exponents)),
        "| | |",
    )
    if exact:
        shifted = np.mean([e.shifted.alpha for e in exponents if e.shifted])
        alpha, drifting = np.mean([e.alpha for e in exponents]), sum(e.drifts for e in exponents)
        passed &= bool(abs(shifted - exact) < 0.1)
        numbers = f"{exact:g} | {alpha:.2f} | {shifted:.2f} | {drifting}"
    print(
        f"| {name} | {_format_findings(exponents)} | {numbers} |",
        "MISSED" * (not passed),
        flush=True,
    )
    return passed


def _check_coverage(model: pgpu.PlanarGrowth, exponents: list[Exponent]) -> bool:
    """Print a row of the table of coverage, and return whether it meets the target."""
    alphas, hits = (
        np.array([e.alpha for e in exponents]),
        _count_covered((e.alpha, e.error) for e in exponents),
    )
    shifted = [(e.shifted.alpha, e.shifted_error) for e in exponents if e.shifted]
    cells = [
        f"{model.m:g} | {model.chi:g} | {alphas.mean():.3f} | {alphas.std(ddof=1):.3f}",
        f"{np.mean([e.error for e in exponents]):.3f} | {hits / len(exponents):.0%}",
        f"{_count_covered((e.alpha, e.fit.sigma) for e in exponents) / len(exponents):.0%}",
        f"{_count_covered(shifted) / len(shifted):.0%}"
        if len(shifted) > len(exponents) / 2
        else "",
        _format_findings(exponents),
    ]
    print(
        f"| {' | '.join(cells)} |", "MISSED" * (not _meets_target(hits, len(exponents))), flush=True
    )
    return _meets_target(hits, len(exponents))


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.exponents", description=__doc__)
    parser.add_argument("--seeds", type=int, default=22, help="ensembles of each kind")
    parser.add_argument("--cache", type=Path, help="a directory in which to cache the histograms")
    options = parser.parse_args()
    seeds, passed = range(1, options.seeds + 1), []
    print(f"| Degrees | Findings | Exact | α | Shifted | Drifts |\n{'|---' * 6}|")
    for name, (weights, finding, exact) in _DISTRIBUTIONS.items():
        probabilities = np.r_[0, weights / weights.sum()]
        draws = (np.random.RandomState(seed).multinomial(200_000, probabilities) for seed in seeds)
        exponents = [pgpu.estimate_exponent(histogram=histogram) for histogram in draws]
        passed.append(_check_findings(name, exponents, finding, exact))
    for model, expected in _MODELS.items():
        passed.append(
            _check_findings(
                model.label, _estimate_exponents(model, seeds, options.cache), *expected
            )
        )
    header = "m | χ | Mean α | Its scatter | Mean error | Covered | By sigma | Shifted | Findings"
    print(f"\n| {header} |\n{'|---' * 9}|")
    for point in sorted(pgpu.PlanarGrowth.study(), key=lambda point: (point.chi, point.m)):
        passed.append(_check_coverage(point, _estimate_exponents(point, seeds, options.cache)))
    sys.exit(not all(passed))


def collect_timings(settings: Settings) -> Iterator[Timing]:
    ensembles = [_compute_histograms(point, 1) for point in pgpu.PlanarGrowth.study()]
    elapsed = measure_seconds(
        lambda: [pgpu.estimate_exponent(histograms=ensemble) for ensemble in ensembles]
    )
    note = "The target is a tenth of that sweep"
    yield Timing("Errors, shifted laws and findings of the default sweep", elapsed, note=note)
    for model in pgpu.PlanarGrowth(100), pgpu.Apollonian(500_000):
        elapsed = measure_seconds(
            partial(pgpu.estimate_exponent, histograms=_compute_histograms(model, 1))
        )
        yield Timing(f"The same for 20 networks of {model.label}", elapsed)


if __name__ == "__main__":
    main()
