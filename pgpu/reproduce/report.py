"""Write each part's files and the combined report."""

import csv
import dataclasses
import functools
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pgpu.reports.charts import PRINT_DPI, Chart, write_page_with_charts
from pgpu.reports.common_blocks import (
    CLOSING_SECTION_LINKS,
    STORE_FILES,
    build_command_section,
    build_files_section,
)
from pgpu.reports.figure_directory import save_figures, save_files
from pgpu.reports.page import Block, Heading, Link, Table, Text
from pgpu.reports.sweep import REPORT_NAME
from pgpu.reproduce.checks import Check
from pgpu.reproduce.overview import (
    CHECK_HEADER,
    build_overview,
    build_symbol_terms,
    format_check_cells,
)
from pgpu.reproduce.study import PAPER, Part, PartFigure, PartTable, Scale, Study
from pgpu.runtime.files import write_atomically

COMPARISON_NAME = "comparison.csv"
_QUICK_NOTE = " In this quick run, ensembles have smaller networks than the paper's."
_FIELDS_OMITTED_FROM_CSV = ("any_size", "evidence_for")


class Section(NamedTuple):
    """The blocks and checks that one part contributes to the report."""

    blocks: list[Block | Chart]
    checks: list[Check]


def _write_csv(path: Path, columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _get_deduplication_key(check: Check) -> tuple[object, ...]:
    """Return a key that is equal for the same comparison in different parts."""
    return check.paper, (check.what, check.ours) if check.value is None else check.value


def write_part(
    name: str, part: Part, study: Study, directory: Path, earlier: Mapping[str, Section]
) -> Section:
    """Build the section of `part`, and write its table to `directory`."""
    section, files = Section([Heading(part.title, name)], []), []
    first_part = {
        _get_deduplication_key(c): k
        for k, earlier_section in earlier.items()
        for c in earlier_section.checks
        if not c.repeat_of
    }
    for output in part.build_outputs(study):
        match output:
            case PartFigure(figure, caption):
                caption += _QUICK_NOTE * (study.scale != PAPER)
                section.blocks.append(Chart(name, figure, caption, save_combined=True))
            case PartTable(rows):
                _write_csv(directory / (file := f"{name}.csv"), list(rows[0]), rows)
                files.append(Text(["The full table:", Link(file, file)]))
            case Check():
                comparable = study.scale == PAPER or output.any_size
                check = output if comparable else output.without_verdict("not the paper's size")
                repeat_of = first_part.get(_get_deduplication_key(check), "")
                section.checks.append(dataclasses.replace(check, repeat_of=repeat_of))
            case str():
                section.blocks.append(Text(output))
    if section.checks:
        section.blocks.append(
            Table(CHECK_HEADER, [format_check_cells(check) for check in section.checks])
        )
    section.blocks.extend(files)
    captions = (block.caption for block in section.blocks if isinstance(block, Chart))
    section.blocks.insert(
        1, build_symbol_terms([part.title, *captions, *(c.what for c in section.checks)])
    )
    return section


def write_report(
    sections: Mapping[str, Section], scale: Scale, seed: int, command: str, directory: Path
) -> None:
    """Write the report, its figures and comparison.csv to `directory`."""
    checks = {name: section.checks for name, section in sections.items()}
    rows = [
        {"part": name, **vars(check)}
        for name, part_checks in checks.items()
        for check in part_checks
    ]
    fields = dataclasses.fields(Check)
    columns = [field.name for field in fields if field.name not in _FIELDS_OMITTED_FROM_CSV]
    _write_csv(directory / COMPARISON_NAME, ["part", *columns], rows)
    full_run_arguments = (argument for argument in shlex.split(command) if argument != "--quick")
    blocks = [
        *build_overview(checks, scale, seed, shlex.join(full_run_arguments)),
        *(block for section in sections.values() for block in section.blocks),
        *build_command_section(command),
        *build_files_section({COMPARISON_NAME: "Every verdict, with both values"} | STORE_FILES),
    ]
    navigation = [*(Link(name, f"#{name}") for name in sections), *CLOSING_SECTION_LINKS]
    title = f"The planar-growth paper{', reproduced' if scale == PAPER else ': a quick trial run'}"
    save = functools.partial(save_files, directory)
    write_page_with_charts(directory / REPORT_NAME, title, blocks, save, navigation, dpi=PRINT_DPI)
    save_figures(directory, {})  # Delete the figures of any sweep report that this one replaced.
