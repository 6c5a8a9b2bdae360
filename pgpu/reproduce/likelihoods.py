"""The power law against other distributions: Table 2, and the cut-off fit of section 2.5."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from pgpu.fitting.alternative_fits import fit_alternatives
from pgpu.fitting.alternatives import (
    DistributionComparison,
    compare_distributions,
    fit_powerlaw_alternatives,
)
from pgpu.fitting.bootstrap import goodness_of_fit
from pgpu.fitting.likelihood_ratio import LikelihoodRatio, compute_likelihood_ratio
from pgpu.fitting.power_law import fit_power_law
from pgpu.fitting.value_counts import ValueCounts
from pgpu.models.apollonian.model import Apollonian
from pgpu.models.base import Model
from pgpu.models.planar.model import PlanarGrowth
from pgpu.reports.numbers import format_with_error
from pgpu.reproduce.checks import Check, check_number, check_statement
from pgpu.reproduce.study import PAPER, Part, PartOutput, PartTable, Scale, Study
from pgpu.reproduce.xmin import add_alternative_xmin
from pgpu_kernels.draws import draw, scale_to_integer

_ALTERNATIVES = {
    "exponential": "exponential",
    "stretched_exponential": "stretched exponential",
    "lognormal": "lognormal",
    "truncated_power_law": "cut-off power law",
}
# Published values for planar and then Apollonian growth: each alternative's raw ratio and p.
_TABLE2 = (
    [("2.7e3", 1e-100), ("34", 9e-4), ("-3.4", 0.10), ("-8.5", 3.9e-5)],
    [("7.1e4", 0.0), ("1.0e3", 1e-85), ("-2.3", 0.26), ("-5.3", 1.1e-3)],
)
# In the same order: the cut-off's α and λ, its ratio and p against the lognormal, and max degree.
type _PublishedCutoff = tuple[str, str, str, float, str]
_CUTOFF = ("2.77", "0.0023", "5.1", 1e-8, "271"), ("2.76", "7.80e-5", "3.0", 0.02, "5726")
_MAD_TO_SD = 1.4826
_UNCERTAINTY_NOTE = (
    "Our uncertainties are robust standard deviations over ensembles redrawn from our networks"
)


def _make_models(scale: Scale) -> dict[str, Model]:
    return {"planar": PlanarGrowth(scale.planar), "Apollonian": Apollonian(scale.apollonian)}


def _bootstrap_uncertainty(
    study: Study, model: Model, statistics: Callable[[np.ndarray], list[float]]
) -> list[float]:
    """Estimate the deviation of `statistics` of the pooled histogram by resampling replicates."""
    histograms, estimates = study.get_replicate_histograms(model), []
    max_length = max(map(len, histograms))
    table = np.array(
        [np.pad(counts, (0, max_length - len(counts))) for counts in histograms], np.int64
    )
    for refit in range(study.scale.refits):
        key = model.key(study.seed, refit, "refit")
        indices = [scale_to_integer(draw(key, i), len(table)) for i in range(len(table))]
        estimates.append(statistics(table[indices].sum(axis=0)))
    # Use the MAD: in some resamples xmin jumps to the smallest degree, which produces outliers.
    return (_MAD_TO_SD * np.median(abs(estimates - np.median(estimates, axis=0)), axis=0)).tolist()


def _check_favoured_distribution(
    what: str,
    names: tuple[str, str],
    paper: tuple[str, float],
    ours: LikelihoodRatio | DistributionComparison,
) -> Check:
    def get_favoured(ratio: float, p: float) -> str:
        return names[ratio < 0] if p < 0.05 else "neither"

    claimed, observed = get_favoured(float(paper[0]), paper[1]), get_favoured(ours.raw, ours.p)
    texts = f"{claimed}, p ≈ {paper[1]:.2g}", f"{observed}, p = {ours.p:.2g}"
    return check_statement(what, *texts, claimed == observed, "the same is favoured, at p < 0.05")


def _compute_raw_ratios(histogram: np.ndarray) -> list[float]:
    return [
        comparison.by_powerlaw.raw
        for comparison in compare_distributions(histogram=histogram).values()
    ]


def _check_across_xmins(
    study: Study, model: Model, checks_at: Callable[[int], list[Check]]
) -> Iterator[Check]:
    """Yield the checks at the fitted xmin, each noting any other xmin at which it would agree."""
    fitted_xmin, cached_checks_at = study.get_fit(model).xmin, functools.cache(checks_at)

    def get_check(index: int, xmin: int) -> Check:
        return cached_checks_at(xmin)[index]

    for index, check in enumerate(cached_checks_at(fitted_xmin)):
        yield (
            add_alternative_xmin(check, fitted_xmin, functools.partial(get_check, index))
            if study.scale == PAPER
            else check
        )


def _check_alternatives(
    name: str,
    histogram: np.ndarray,
    published: list[tuple[str, float]],
    errors: list[float],
    xmin: int,
) -> list[Check]:
    checks, comparisons = [], compare_distributions(histogram=histogram, xmin=xmin)
    for (alternative, text), paper, error in zip(
        _ALTERNATIVES.items(), published, errors, strict=True
    ):
        best, by_powerlaw = comparisons[alternative], comparisons[alternative].by_powerlaw
        what, names = f"{name}, against the {text}", ("power law", text)
        checks.append(check_number(f"{what}: raw ratio", paper[0], by_powerlaw.raw, error))
        checks.append(_check_favoured_distribution(f"{what}: favoured", names, paper, by_powerlaw))
        if alternative == "stretched_exponential":
            check = _check_favoured_distribution(
                f"{what} at its best fit: favoured", names, paper, best
            )
            checks.append(check.with_note(f"raw ratio {format_with_error(best.raw)}"))
    return checks


def _build_table2(study: Study) -> PartOutput:
    yield (
        "Raw log-likelihood ratios of the power law against each rival, on the degrees from xmin "
        f"up; positive favours the power law. {_UNCERTAINTY_NOTE}. As in the paper, the ratios are "
        "those of the powerlaw package. Its search stops short of the best stretched exponential, "
        "so that comparison is judged again at the true maximum of the likelihood."
    )
    rows = []
    for (name, model), published in zip(_make_models(study.scale).items(), _TABLE2, strict=True):
        histogram = study.get_histogram(model)
        errors = _bootstrap_uncertainty(study, model, _compute_raw_ratios)
        test = goodness_of_fit(histogram=histogram, seed=study.seed)
        yield (
            f"For {name} growth, the bootstrap goodness-of-fit test that the paper omits gives "
            f"p = {format_with_error(test.p, test.error)} from {test.resamples:,} resamples, so "
            f"the power law is {'not ' * (test.p > 0.1)}ruled out at the usual level of 0.1."
        )
        checks_at = functools.partial(_check_alternatives, name, histogram, published, errors)
        yield from _check_across_xmins(study, model, checks_at)
        comparisons = compare_distributions(histogram=histogram)
        for alternative, paper, error in zip(_ALTERNATIVES, published, errors, strict=True):
            best, by_powerlaw = comparisons[alternative], comparisons[alternative].by_powerlaw
            rows.append(
                {"model": model.name, "n": model.parameters["n"], "alpha": test.fit.alpha}
                | {"xmin": test.fit.xmin, "goodness_of_fit_p": test.p, "against": alternative}
                | {"raw_ratio": best.raw, "normalised_ratio": best.normalised, "p": best.p}
                | {"powerlaw_raw_ratio": by_powerlaw.raw, "powerlaw_raw_ratio_error": error}
                | {"powerlaw_p": by_powerlaw.p, "paper_raw_ratio": float(paper[0])}
                | {"paper_p": paper[1]}
            )
    yield PartTable(rows)


def _fit_cutoff(
    histogram: np.ndarray, xmin: int | None = None
) -> tuple[float, float, LikelihoodRatio]:
    fit = fit_power_law(histogram=histogram, xmin=xmin)
    tail = ValueCounts.from_histogram(histogram).select_tail(fit.xmin)
    best = fit_alternatives(tail, fit)["truncated_power_law"]
    by_powerlaw = fit_powerlaw_alternatives(tail, fit)
    ratio = compute_likelihood_ratio(
        by_powerlaw["truncated_power_law"], by_powerlaw["lognormal"], tail.counts
    )
    return best.parameters["alpha"], best.parameters["lambda"], ratio


def _compute_cutoff_statistics(histogram: np.ndarray) -> list[float]:
    alpha, rate, ratio = _fit_cutoff(histogram)
    return [alpha, rate, ratio.raw]


def _check_cutoff(
    name: str, histogram: np.ndarray, published: _PublishedCutoff, errors: list[float], xmin: int
) -> list[Check]:
    alpha, rate, ratio = _fit_cutoff(histogram, xmin)
    what, scaled_max_degree = f"{name}, cut-off against the lognormal", rate * (len(histogram) - 1)
    claim = f"{name}: the cut-off 1/λ", "beyond the largest degree"
    return [
        check_number(f"{name}: α", published[0], alpha, errors[0]),
        check_number(f"{name}: λ", published[1], rate, errors[1]),
        check_number(f"{what}: raw ratio", published[2], ratio.raw, errors[2]),
        _check_favoured_distribution(
            f"{what}: favoured", ("cut-off", "lognormal"), published[2:4], ratio
        ),
        check_statement(
            *claim,
            f"λ × largest degree = {scaled_max_degree:.2f}",
            scaled_max_degree < 1,
            "it is below 1",
        ),
    ]


def _build_cutoff(study: Study) -> PartOutput:
    yield (
        "The fit of k^−α·exp(−λk) to the degrees from xmin up: a power law that is cut off near "
        f"the degree 1/λ. {_UNCERTAINTY_NOTE}, except for the largest degree, where it is the "
        "standard deviation of each network's largest."
    )
    for (name, model), published in zip(_make_models(study.scale).items(), _CUTOFF, strict=True):
        histogram = study.get_histogram(model)
        errors = _bootstrap_uncertainty(study, model, _compute_cutoff_statistics)
        checks_at = functools.partial(_check_cutoff, name, histogram, published, errors)
        yield from _check_across_xmins(study, model, checks_at)
        sd = study.get_summary_row(model)["max_degree_sd"]
        yield check_number(f"{name}: largest degree of all", published[4], len(histogram) - 1, sd)


TABLE2 = Part(
    "Table 2: other distributions",
    lambda s: s.build_requests(_make_models(s).values()),
    _build_table2,
)
CUTOFF = Part("The power law with a cut-off", TABLE2.build_requests, _build_cutoff)
