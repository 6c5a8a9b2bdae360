"""The result of `pgpu.fit_models`, as objects, JSON and text."""

import functools
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pgpu import __version__
from pgpu.analysis.analysis import replace_nonfinite
from pgpu.analysis.formatting import format_label
from pgpu.analysis.input_summary import summarize_input
from pgpu.analysis.model_fit.goodness import SIGNIFICANCE, CandidateFit
from pgpu.graph.network import Network
from pgpu.reports.common_blocks import format_list

if TYPE_CHECKING:
    import pandas as pd

RANKING_HEADER = ("model", "fits", "p", "distance", "parameters (95% interval)")


@dataclass(frozen=True, repr=False)
class ModelFit:
    """Models fitted to one network.

    name: the file name, used in titles.
    candidates: those that fit and then the others, each in order of distance.
    omitted: the reason why each unused column of the measures is not a statistic.
    command: the command that reproduces the fit.
    """

    name: str
    network: Network
    candidates: list[CandidateFit]
    omitted: dict[str, str]
    seed: int
    command: str

    def __repr__(self) -> str:
        return f"ModelFit({self.name!r}: {self.describe()[0]})"

    def _list_entries(self) -> list[dict[str, object]]:
        return [
            {"model": fit.model.name}
            | {key: getattr(fit, key) for key in ("fits", "p_value", "distance", "failed")}
            | {"parameters": {name: each._asdict() for name, each in fit.parameters.items()}}
            for fit in self.candidates
        ]

    @functools.cached_property
    def ranking(self) -> "pd.DataFrame":
        """One row for each model, best first."""
        import pandas as pd

        return pd.DataFrame(self._list_entries())

    def to_dict(self) -> dict[str, object]:
        """Return the values that `--json` prints, with None for undefined ones."""
        ranking = [
            entry
            | {"point": fit.model.parameters, "replicates": fit.replicates}
            | {"statistics": replace_nonfinite({k: s._asdict() for k, s in fit.statistics.items()})}
            for entry, fit in zip(self._list_entries(), self.candidates, strict=True)
        ]
        return {
            "best": self.candidates[0].model.name if self.candidates[0].fits else None,
            "ranking": list(map(replace_nonfinite, ranking)),
            "omitted": self.omitted,
            "read": replace_nonfinite(summarize_input(self.network)),
        } | {"seed": self.seed, "command": self.command, "pgpu_version": __version__}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def describe(self) -> list[str]:
        """Return sentences on which models fit, and on the statistics that decided it."""
        best, names = self.candidates[0], [f.model.name for f in self.candidates if f.fits]
        verdict = f"No model fits. The nearest is {best.model.name}."
        if names:
            others = f", followed by {format_list(names[1:])}" if names[1:] else ""
            verdict = f"The {'best' if others else 'only'} model that fits is {names[0]}{others}."
        statistics = format_list(map(format_label, best.statistics))
        return [
            verdict,
            f"Each model was simulated at {self.network.nodes:,} nodes, and fits unless one of "
            f"these statistics rejects it at p < {SIGNIFICANCE:g}: {statistics}.",
            "Intervals assume that the model holds. Otherwise an estimate is only a compromise.",
            *(
                f"Not used, since {reason}: "
                f"{format_list(format_label(k) for k, v in self.omitted.items() if v == reason)}."
                for reason in dict.fromkeys(self.omitted.values())
            ),
        ]

    def describe_failures(self) -> list[str]:
        """Return a sentence for each model that does not fit, on the statistics that reject it."""
        return [
            f"{fit.model.name} fails on {format_list(map(format_label, fit.failed))}."
            for fit in self.candidates
            if fit.failed
        ]

    def format_ranking_rows(self) -> list[tuple[str, ...]]:
        """Return one row for each model, with the columns of `RANKING_HEADER`."""
        return [
            (
                fit.model.name,
                "yes" if fit.fits else "no",
                "<0.001" if fit.p_value < 0.001 else f"{fit.p_value:.2g}",
                f"{fit.distance:.1f}",
                ", ".join(
                    f"{name} = {estimate:.7g} ({low:.7g} to {high:.7g})"
                    for name, (estimate, low, high) in fit.parameters.items()
                ),
            )
            for fit in self.candidates
        ]
