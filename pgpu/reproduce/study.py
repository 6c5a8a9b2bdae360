"""The types from which the parts of the reproduction are built."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure, SubFigure

from pgpu.fitting.findings import EXPONENTIAL, FINDING_DESCRIPTIONS, PLAUSIBLE
from pgpu.fitting.power_law import PowerLawFit, fit_power_law
from pgpu.graph.network import Network
from pgpu.models.base import Model
from pgpu.models.no_growth.model import NoGrowth
from pgpu.models.planar.model import PlanarGrowth
from pgpu.pipeline.growth import grow
from pgpu.pipeline.planning.request import Request
from pgpu.plot.style import Style
from pgpu.reports.numbers import format_with_error
from pgpu.reproduce.checks import Check, check_number, check_statement
from pgpu.reproduce.xmin import add_alternative_xmin
from pgpu.store.frames import Row
from pgpu.store.results import Results

type SizedModel = PlanarGrowth | NoGrowth  # The models that the paper plots against n.


@dataclass(frozen=True)
class Scale:
    """The sizes of the experiments. The defaults are the paper's."""

    planar: int = 10_000
    no_growth: int = 2_000
    apollonian: int = 500_000
    weighted: int = 100_000
    generations: int = 12
    replicates: int = 20
    starts: int = 10_000
    refits: int = 40

    def build_requests(self, models: Iterable[Model], *measures: str) -> list[Request]:
        """Request the degrees and `measures` for an ensemble of each of `models`."""
        return [Request(model, self.replicates, measures) for model in models]


PAPER = Scale()
QUICK = Scale(600, 300, 5_000, 4_000, generations=7, replicates=5, starts=400, refits=4)


def list_size_series(model: SizedModel) -> list[SizedModel]:
    """Return `model` at log-spaced sizes from 100 to `model.n`, at least three per decade."""
    count = math.ceil(3 * math.log10(model.n / 100)) + 1
    return [replace(model, n=round(n)) for n in np.geomspace(100, model.n, count)]


class Study:
    """The subset of `results` that one part's `requests` select."""

    def __init__(self, scale: Scale, requests: Sequence[Request], results: Results) -> None:
        self.scale, self.seed = scale, results.provenance["seed"]
        self._results_by_model = {
            r.model: results.select([r.model], r.replicates) for r in requests
        }
        self._rows = {
            model: point.summary_row(model) for model, point in self._results_by_model.items()
        }

    def grow_network(self, model: Model) -> Network:
        """Regrow replicate 0 of `model`."""
        return grow(model, self.seed, device="cpu")

    def get_histogram(self, model: Model, name: str = "degree_histogram") -> np.ndarray:
        """Return the array `name` of `model`, summed over the replicates."""
        return self._results_by_model[model].histogram(model, name)

    def get_replicate_histograms(self, model: Model) -> list[np.ndarray]:
        """Return the degree histogram of each replicate of `model`."""
        return self._results_by_model[model].arrays(model)

    def get_fit(self, model: Model) -> PowerLawFit:
        """Return the power-law fit to the pooled degrees of `model`."""
        return self._results_by_model[model].fit(model)

    def get_fit_keywords(self, model: Model) -> Style:
        """Return the keywords that make `plot.cumulative_degrees` draw the fit of `model`."""
        fit = self.get_fit(model)
        label = "fit" if self.get_summary_row(model)["power_law_fits"] else "rejected fit"
        return {"fit": fit, "fit_label": f"{label}, α = {fit.alpha:.2f}"}

    def get_summary_row(self, model: Model) -> Row:
        """Return the row of `model` in the summary table."""
        return self._rows[model]

    def get_mean_and_sd(self, models: Sequence[Model], column: str) -> np.ndarray:
        """Return two rows: the mean and the standard deviation of `column` for each of `models`."""
        return np.array(
            [[self.get_summary_row(m)[f"{column}_{k}"] for m in models] for k in ("mean", "sd")]
        )

    def check_mean(self, what: str, published: str, model: Model, column: str) -> Check:
        """Compare the mean of `column` for `model` with `published`."""
        mean, sd = self.get_mean_and_sd([model], column)[:, 0].tolist()
        return check_number(what, published, mean, sd, self.get_summary_row(model)["replicates"])

    def check_exponent(self, what: str, published: str, model: Model) -> Check:
        """Compare the α of `model` with `published`."""
        exponent = self._results_by_model[model].exponent(model)
        notes = [
            f"xmin {exponent.fit.xmin}, tail {exponent.fit.n_tail:,}, KS {exponent.fit.ks:.4f}"
        ]
        notes += [] if exponent.finding == PLAUSIBLE else [FINDING_DESCRIPTIONS[exponent.finding]]
        if exponent.shifted and exponent.drifts:
            shifted = format_with_error(exponent.shifted.alpha, exponent.shifted_error)
            notes.append(f"α is still drifting with xmin, and a shifted law gives {shifted}")
        check = check_number(what, published, exponent.alpha, exponent.error).with_note(
            "; ".join(notes)
        )

        def check_at(xmin: int) -> Check:
            fit = fit_power_law(histogram=self.get_histogram(model), xmin=xmin)
            return check_number(what, published, fit.alpha, fit.sigma)

        return add_alternative_xmin(check, exponent.fit.xmin, check_at)

    def check_shape(self, what: str, model: Model, power_law: bool) -> Check:
        """Check a claim that the degrees follow a power law if `power_law`, else an exponential."""
        claim_text, claimed = (
            ("power law", PLAUSIBLE) if power_law else ("exponential", EXPONENTIAL)
        )
        finding = self.get_summary_row(model)["finding"]
        test = f"a summary finds that {FINDING_DESCRIPTIONS[claimed]}"
        return check_statement(
            what, claim_text, FINDING_DESCRIPTIONS[finding], finding == claimed, test
        )


@dataclass(frozen=True)
class PartFigure:
    """A part's figure, which is saved as `NAME.png` and `NAME.pdf`."""

    figure: Figure | SubFigure
    caption: str


@dataclass(frozen=True)
class PartTable:
    """A part's table, which is saved as `NAME.csv`."""

    rows: list[Row]


type PartOutput = Iterator[PartFigure | PartTable | Check | str]


@dataclass(frozen=True)
class Part:
    """One figure, table or set of quoted values from the paper.

    build_requests: returns the networks and measures that the part needs.
    build_outputs: yields its figure, table, checks and paragraphs from those results.
    """

    title: str
    build_requests: Callable[[Scale], list[Request]]
    build_outputs: Callable[[Study], PartOutput]
