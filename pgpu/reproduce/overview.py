"""The opening of the reproduction's report: the main verdicts and the discrepancies."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pgpu.reports.common_blocks import FIT_TERMS, HARMONIC_DEFINITION, format_count, format_list
from pgpu.reports.page import (
    Answer,
    Badge,
    Block,
    Cell,
    Command,
    Heading,
    Inline,
    Link,
    Table,
    Terms,
    Text,
)
from pgpu.reproduce.checks import AGREES, DIFFERS, MARGINAL, NOT_COMPARED, VERDICT_RULES, Check
from pgpu.reproduce.main_results import MAIN_RESULTS, SCALE_FREE
from pgpu.reproduce.study import PAPER, Scale
from pgpu.reproduce.xmin import XMIN_METHOD_NOTE

type ChecksByPart = Mapping[str, Sequence[Check]]

CHECK_HEADER = ("what", "verdict", "the paper", "pgpu", "basis")
_VERDICT_TONES = {AGREES: "good", MARGINAL: "plain", DIFFERS: "bad", NOT_COMPARED: "plain"}
_VERBS = {
    AGREES: ("agrees", "agree"),
    MARGINAL: ("is marginal", "are marginal"),
    DIFFERS: ("differs", "differ"),
    NOT_COMPARED: ("is not compared", "are not compared"),
}
_HOLDS, _FAILS, _MIXED, _UNTESTED = "holds", "does not hold", "holds in part", "not tested"
_RESULT_TONES = {_HOLDS: "good", _FAILS: "bad", _MIXED: "plain", _UNTESTED: "plain"}
_TERMS = {
    "planar growth": "random points in a square join earlier ones; edges cross only if χ > 0",
    "n": "the number of nodes added",
    "m": "the edges that each new node brings",
    "χ": "the chance that each crossing is allowed: 0 in planar growth, 1 with “no planarity”",
    "no growth": "all the nodes are placed first, and then joined at random without crossings",
    "Apollonian growth": "each new node splits a triangular face in three",
    "β": "a face is chosen in proportion to its area to this power",
    "trisection": "the new node goes at its face's centroid, not at random",
    **FIT_TERMS,
    "raw ratio": "the logarithm of the ratio of two laws' likelihoods; positive favours the first",
    "λ": "the rate of an exponential cut-off, which sets in near the degree 1/λ",
    "Hₙ": f"the harmonic number, {HARMONIC_DEFINITION}",
    "clustering": "the share of a node's pairs of neighbours that are joined, averaged over nodes",
    "assortativity": "the correlation between the degrees at the two ends of an edge",
}


def format_check_cells(check: Check) -> list[Cell]:
    """Return the cells of `check` for the columns in `CHECK_HEADER`."""
    first_part = check.repeat_of
    basis: list[Inline] = (
        ["counted in", Link(first_part, f"#{first_part}")] if first_part else [check.basis]
    )
    badge = Badge(check.verdict, _VERDICT_TONES[check.verdict])
    return [check.what, badge, check.paper, check.ours, basis]


def build_symbol_terms(texts: Iterable[str]) -> Terms:
    """Define the parameter symbols that occur in `texts`, so that a part is self-contained."""
    words = set(re.findall(r"\w+", " ".join(texts)))
    return Terms({symbol: _TERMS[symbol] for symbol in ("m", "χ", "β") if symbol in words})


def _list_unique_checks(checks: ChecksByPart) -> list[tuple[str, Check]]:
    return [
        (name, c) for name, part_checks in checks.items() for c in part_checks if not c.repeat_of
    ]


def format_verdict_counts(checks: ChecksByPart) -> str:
    """Return a sentence counting the verdicts, without repeats, or "" if there are no checks."""
    counts = Counter(check.verdict for _, check in _list_unique_checks(checks))
    phrases = [f"{counts[k]} {verbs[counts[k] > 1]}" for k, verbs in _VERBS.items() if counts[k]]
    return (
        f"Of {format_count(counts.total(), 'comparison')}, {format_list(phrases)}."
        if phrases
        else ""
    )


def _find_evidence(checks: ChecksByPart, result: str) -> list[tuple[str, Check]]:
    unique = _list_unique_checks(checks)
    return [
        (name, c) for name, c in unique if result in c.evidence_for and c.verdict != NOT_COMPARED
    ]


def _get_result_verdict(checks: ChecksByPart, result: str) -> str:
    agreed = [check.verdict == AGREES for _, check in _find_evidence(checks, result)]
    return _UNTESTED if not agreed else _HOLDS if all(agreed) else _MIXED if any(agreed) else _FAILS


def describe_main_result(checks: ChecksByPart) -> str:
    """Return a sentence stating whether the paper's main result holds."""
    result = "The paper's main result, that planar growth gives a power law of degrees,"
    if (verdict := _get_result_verdict(checks, SCALE_FREE)) == _UNTESTED:
        return f"{result} is not tested here: that takes the part fig2, at the paper's sizes."
    return f"{result} {verdict}."


def _build_answer(checks: ChecksByPart) -> Answer:
    details = [format_verdict_counts(checks)]
    discrepant = [check for _, check in _list_unique_checks(checks) if check.is_discrepant]
    if explained_count := sum(bool(check.other_xmin) for check in discrepant):
        quantifier = "Most" if 2 * explained_count > len(discrepant) else "Some"
        details.append(
            f"{quantifier} of the differences can be put down to xmin, the degree at which a "
            f"fitted tail starts, which the paper does not give. In {explained_count} of the "
            f"{len(discrepant)} that differ or are marginal, another xmin brings us close to the "
            "paper."
        )
    return Answer(describe_main_result(checks), [Text(detail) for detail in details if detail])


def _build_main_results_table(checks: ChecksByPart) -> Iterator[Block]:
    rows = []
    for result in MAIN_RESULTS:
        verdict, evidence = _get_result_verdict(checks, result), _find_evidence(checks, result)
        agreed = sum(check.verdict == AGREES for _, check in evidence)
        parts = [Link(name, f"#{name}") for name in dict(evidence)]
        tests: list[Inline] = [f"{agreed} of {len(evidence)} passed, in", *parts] if parts else []
        rows.append((result, Badge(verdict, _RESULT_TONES[verdict]), tests))
    if any(tests for *_, tests in rows):
        yield Table(("the paper's result", "verdict", "tests"), rows)


def _build_differences_section(checks: ChecksByPart) -> Iterator[Block]:
    discrepant = [
        (name, check) for name, check in _list_unique_checks(checks) if check.is_discrepant
    ]
    discrepant.sort(key=lambda each: each[1].verdict == MARGINAL)
    if discrepant:
        yield Heading("Where we differ from the paper", "differences")
        yield Text("Chance alone puts about one number in twenty beyond 2 uncertainties.")
    unexplained: list[list[Cell]] = []
    by_xmin: list[list[Cell]] = []
    for name, check in discrepant:
        what: list[Inline] = [check.what, "in", Link(name, f"#{name}")]
        if check.other_xmin:
            by_xmin.append([what, *format_check_cells(check)[1:-1], check.other_xmin])
        else:
            unexplained.append([what, *format_check_cells(check)[1:]])
    if unexplained:
        yield Heading("Not explained by xmin", level=3)
        yield Table(CHECK_HEADER, unexplained)
    if by_xmin:
        yield Heading("Where xmin may be the cause", level=3)
        yield Text(XMIN_METHOD_NOTE)
        yield Table([*CHECK_HEADER[:-1], "pgpu at another xmin"], by_xmin)


def build_overview(
    checks: ChecksByPart, scale: Scale, seed: int, full_run_command: str
) -> Iterator[Block]:
    """Yield the blocks that precede the first part. A quick run shows `full_run_command`."""
    yield _build_answer(checks)
    if scale != PAPER:
        warning = "These sizes are not the paper's, so values that depend on size get no verdict."
        yield Text([Badge("quick run", "bad"), warning, "For the paper's sizes, run:"])
        yield Command(full_run_command)
    yield from _build_main_results_table(checks)
    yield Text(
        "The paper is Haslett, Bullock and Brede, “Planar growth generates scale-free networks”. "
        f"It is computed again with seed {seed} and {scale.replicates} networks at each point. "
        f"Unless a caption says otherwise, planar growth has n = {scale.planar:,}, no growth "
        f"{scale.no_growth:,}, and Apollonian growth {scale.apollonian:,}, or {scale.weighted:,} "
        "where β varies."
    )
    yield Terms(_TERMS)
    if any(checks.values()):
        yield from _build_differences_section(checks)
        yield Heading("How verdicts are reached", "verdicts")
        yield from map(
            Text, [*VERDICT_RULES, "What the paper gives more than once is counted once."]
        )
