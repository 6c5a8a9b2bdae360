"""The atlas's index page: the verdicts on the claims, and links to all other pages."""

from collections.abc import Sequence

from pgpu.atlas.claims import Claim
from pgpu.atlas.contents import SIZES
from pgpu.atlas.descriptions import SEARCH_TERMS, build_terms
from pgpu.atlas.entries import DatasetEntry
from pgpu.atlas.family_pages import DRAWN_SIZES, PLOTTED_SIZES
from pgpu.reports.common_blocks import STORE_FILES, build_files_section, format_count, format_list
from pgpu.reports.page import Answer, Badge, Block, Heading, Link, Table, Text

_VERDICT_TONES = {True: "good", False: "bad", None: "plain"}
_FILE_DESCRIPTIONS = {
    "digest.txt": "Four lines for each dataset, in Densmore's format",
    "summary.txt": "The same numbers, in one line for each dataset",
}


def _build_answer(entries: Sequence[DatasetEntry], claims: Sequence[Claim], seed: int) -> Answer:
    tested = [claim for claim in claims if claim.holds is not None]
    failed = [f"“{claim.statement}”" for claim in tested if not claim.holds]
    lead = f"This atlas has too few datasets to test any of Densmore's {len(claims)} claims."
    if tested:
        lead = f"Densmore's claims hold in {len(tested) - len(failed)} of {len(tested)} tests."
    lead += f" The data do not bear out {format_list(failed)}." if failed else ""
    description = (
        "These are the networks and searches of Owen Densmore's “An Exploration of Power-Law "
        f"Networks”, grown again with seed {seed}: {format_count(len(entries), 'dataset')}, from "
        f"{len({entry.family for entry in entries}):,} of the families."
    )
    if 0 < len(tested) < len(claims):
        description += (
            f" It lacks the datasets for {format_count(len(claims) - len(tested), 'more claim')}."
        )
    return Answer(lead, [Text(description)])


def _format_sizes(sizes: Sequence[int]) -> str:
    return format_list(f"{n:,}" for n in sizes)


def build_index_blocks(
    entries: Sequence[DatasetEntry],
    claims: Sequence[Claim],
    studies: Sequence[Link],
    class_sections: Sequence[Block],
    seed: int,
) -> list[Block]:
    """Return the blocks of the index. `class_sections` link to the family pages."""
    rows = [
        (c.statement, Badge(c.verdict, _VERDICT_TONES[c.holds]), c.result, c.check) for c in claims
    ]
    guide = (
        f"To find a given N, open its family's page, which lists every size. A whole family has "
        f"N = {_format_sizes(SIZES)}, with drawings at {_format_sizes(DRAWN_SIZES)} and plots at "
        f"{_format_sizes(PLOTTED_SIZES)}. A class's own pages gather one kind of picture from all "
        "its families."
    )
    families: list[Block] = [
        Heading("Families by class", "families"),
        build_terms("dataset", "family", "class", "N"),
        Text(guide),
        *class_sections,
    ]
    return [
        _build_answer(entries, claims, seed),
        Heading("Claims", "claims"),
        Table(
            ["Claim", "Verdict", "Result", "Check"],
            rows,
            "The claims are Densmore's and the checks are pgpu's. Each is judged on the datasets "
            "that this atlas holds.",
        ),
        build_terms(*SEARCH_TERMS, "P", "power list"),
        Heading("Studies", "studies"),
        *map(Text, studies),
        *(families if entries else ()),
        *build_files_section(_FILE_DESCRIPTIONS | STORE_FILES),
    ]
