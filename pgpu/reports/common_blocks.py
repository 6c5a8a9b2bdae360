"""Page blocks and text helpers shared by all reports."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote

from pgpu.reports.page import Block, Command, Heading, Link, Terms, Text
from pgpu.store.database import STORE_NAME
from pgpu.store.tables import TABLE_FILES

_FILE_DESCRIPTIONS = {
    "summary.csv": "A row for each point, with its fit and its means at full precision",
    "realisations.parquet": "A row for each network",
    "degree_histograms.csv": "The nodes of each degree, pooled at each point",
    "alpha_by_xmin.csv": "The fit to each point from every possible start of its tail",
    "provenance.json": "The seed, and the command, versions and hardware of each run",
    STORE_NAME: "The store, which pgpu.load opens",
}
# The files that every pipeline run writes to its output directory.
STORE_FILES = {name: _FILE_DESCRIPTIONS.get(name, "") for name in (*TABLE_FILES, STORE_NAME)}
FIT_TERMS = {
    "α": "the exponent of a power law, P(k) ∝ k to the power −α, fitted to the tail of the degrees",
    "xmin": "the least degree k in that tail",
    "KS distance": "the largest gap between the cumulative shares of the tail and of its fit",
}
HARMONIC_DEFINITION = "Hₙ = 1 + 1/2 + … + 1/n"
# Navigation links to the two sections that end a report.
CLOSING_SECTION_LINKS = (Link("Command", "#repeat"), Link("Files", "#files"))


def format_list(items: Iterable[str]) -> str:
    """Join `items` as `a, b and c`."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def format_count(count: int, noun: str) -> str:
    """Format `count` with `noun` pluralized, as in `1 point` or `1,000 points`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def add_referenced_terms(meanings: dict[str, str], terms: Mapping[str, str]) -> dict[str, str]:
    """Return `meanings` followed by the entries of `terms` that their text mentions."""
    text = " ".join(meanings.values())
    return meanings | {term: meaning for term, meaning in terms.items() if term in text}


def build_command_section(command: str, note: str = "") -> list[Block]:
    """Return the section showing `command`, which repeats the run, and `note`."""
    blocks: list[Block] = [*[Command(command)] * bool(command), *[Text(note)] * bool(note)]
    return [Heading("To repeat this", "repeat"), *blocks]


def build_files_section(files: Mapping[str, str]) -> list[Block]:
    """Return the section linking to `files`, a mapping of file name to description."""
    return [Heading("Files", "files"), Terms({Link(k, quote(k)): v for k, v in files.items()})]
