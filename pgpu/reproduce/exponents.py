"""The published exponents: Tables 1, 3 and 4, and those of trisection."""

import math
from collections.abc import Iterator, Sequence

from pgpu.fitting.findings import FIT_COLUMNS
from pgpu.models.apollonian.model import Apollonian
from pgpu.models.base import Model
from pgpu.models.parameters import get_parameters
from pgpu.reproduce.checks import Check, check_monotonic, check_statement
from pgpu.reproduce.main_results import APOLLONIAN, CROSSOVER
from pgpu.reproduce.relaxation import list_chi_models
from pgpu.reproduce.structure import list_m_models
from pgpu.reproduce.study import Part, PartOutput, PartTable, Scale, Study

# Published values, as printed: the exponents, then their standard errors.
_TABLE1 = "3.15 2.97 2.83 2.78 2.69", "0.03 0.02 0.01 0.02 0.01"
_TABLE3 = (
    "2.83 2.89 3.00 3.13 3.31 3.55 3.95 4.68 6.21 5.71 6.25",
    "0.01 0.01 0.02 0.01 0.02 0.04 0.03 0.08 0.32 0.07 0.05",
)
_TABLE4 = "2.92 2.93 2.82 2.76 2.77 2.76 2.77", "0.01 " * 7
_TRISECTED = "2.93 2.68 2.85", "0.01 " * 3


def _list_beta_models(scale: Scale) -> list[Apollonian]:
    return [Apollonian(scale.weighted, point.beta) for point in Apollonian.study()]


def _list_trisected_models(scale: Scale) -> list[Apollonian]:
    return [Apollonian(scale.weighted, beta, trisect=True) for beta in (0.01, 10**-0.5, 100)]


def _check_exponents(
    study: Study, models: Sequence[Model], parameter: str, published: tuple[str, str]
) -> Iterator[Check | PartTable]:
    rows = []
    for model, alpha, sigma in zip(models, *(line.split() for line in published), strict=True):
        value = f"{getattr(model, parameter):.3g}".replace(str(math.inf), "∞")
        model_class: type = type(model)
        symbol = get_parameters(model_class)[parameter].label or parameter
        check = study.check_exponent(f"α, {symbol} = {value}", f"{alpha} ± {sigma}", model)
        if model.parameters.get("chi", 0) > 0.7:
            check = check.without_verdict(
                "the paper disregards α here, where degrees are exponential"
            )
        yield check
        ours = {
            column: study.get_summary_row(model)[column] for column in ("replicates", *FIT_COLUMNS)
        }
        rows.append(model.parameters | ours | {"paper_alpha": alpha, "paper_sigma": sigma})
    yield PartTable(rows)


def _build_table1(study: Study) -> PartOutput:
    models = list_m_models(study.scale)
    yield from _check_exponents(study, models, "m", _TABLE1)
    yield check_monotonic(
        "α as m rises", [study.get_fit(model).alpha for model in models], rising=False
    )


def _build_table3(study: Study) -> PartOutput:
    models = list_chi_models(study.scale)
    yield from _check_exponents(study, models, "chi", _TABLE3)
    alphas = [study.get_fit(model).alpha for model in models[:9]]
    yield check_monotonic("α as χ rises to 0.8", alphas, rising=True).as_evidence_for(CROSSOVER)


def _build_table4(study: Study) -> PartOutput:
    yield from _check_exponents(study, _list_beta_models(study.scale), "beta", _TABLE4)
    alpha = study.get_fit(Apollonian(study.scale.weighted)).alpha
    what, claim = "α at β = 1", "between the deterministic and the random network's"
    check = check_statement(what, claim, f"{alpha:.3f}", 2.585 < alpha < 3, "2.585 < α < 3")
    yield check.as_evidence_for(APOLLONIAN)


def _build_trisection(study: Study) -> PartOutput:
    yield (
        "Each node is placed at the centroid of its face. As β grows the degrees gather into "
        "steps, and the fitted α then depends on where xmin falls among them."
    )
    yield from _check_exponents(study, _list_trisected_models(study.scale), "beta", _TRISECTED)


TABLE1 = Part(
    "Table 1: the exponent against m", lambda s: s.build_requests(list_m_models(s)), _build_table1
)
TABLE3 = Part(
    "Table 3: the exponent against χ", lambda s: s.build_requests(list_chi_models(s)), _build_table3
)
TABLE4 = Part(
    "Table 4: the exponent against β",
    lambda s: s.build_requests(_list_beta_models(s)),
    _build_table4,
)
TRISECTION = Part(
    "Exponents with trisection",
    lambda s: s.build_requests(_list_trisected_models(s)),
    _build_trisection,
)
