"""The HTML report of a fit."""

import functools
from collections.abc import Iterator
from pathlib import Path

from pgpu import plot
from pgpu.analysis.formatting import format_label
from pgpu.analysis.input_summary import format_input_rows, summarize_input
from pgpu.analysis.model_fit.result import RANKING_HEADER, ModelFit
from pgpu.analysis.model_fit.simulation import get_first_replicate
from pgpu.analysis.model_fit.statistics import DEFAULT_FIT_MEASURES
from pgpu.analysis.report import COMPARISON_NOTE, build_comparison_table
from pgpu.measures import get_measure
from pgpu.pipeline.growth import grow
from pgpu.plot.style import set_panel_title
from pgpu.reports.charts import Chart, write_page_with_charts
from pgpu.reports.common_blocks import (
    CLOSING_SECTION_LINKS,
    build_command_section,
    build_files_section,
)
from pgpu.reports.figure_directory import save_figures
from pgpu.reports.page import Answer, Badge, Block, Heading, Table, Terms, Text
from pgpu.store.database import STORE_NAME


def write_fit_report(fit: ModelFit, path: Path) -> None:
    """Write a self-contained page to `path`, and its figure files in the same directory."""
    save = functools.partial(save_figures, path.parent)
    title = f"Models of {fit.name}"
    write_page_with_charts(path, title, _build_blocks(fit), save, CLOSING_SECTION_LINKS)


def _plot_networks(fit: ModelFit) -> Chart:
    best = fit.candidates[0]
    replicate = get_first_replicate(best.model, fit.seed)
    simulated = grow(best.model, seed=fit.seed, replicate=replicate, device="cpu")
    figure, axes = plot.panels(2, size=(3.9, 4.1), margins=(0.1, 0.1, 0.1, 0.3))
    for ax, net, title in zip(
        axes, (fit.network, simulated), ("observed", best.model.name), strict=True
    ):
        set_panel_title(plot.network(net, ax), title)
        ax.set_label(title)
    role = "best model" if best.fits else "nearest model, which does not fit"
    caption = f"The network, and one from the {role}: {best.model.label}."
    return Chart("networks", figure, caption, save_combined=True)


def _build_blocks(fit: ModelFit) -> Iterator[Block | Chart]:
    verdict, *details = fit.describe()
    estimates = fit.candidates[0].fits and fit.format_ranking_rows()[0][-1]
    summary = [Text(f"Its parameters, with 95% intervals, are {estimates}.")] if estimates else []
    yield Answer(verdict, [*summary, Text(details)])
    yield _plot_networks(fit)
    yield Heading("Ranking", anchor="pgpu-fit")
    yield Table(
        RANKING_HEADER,
        [
            [name, Badge(fits, "good" if fits == "yes" else "bad"), *cells]
            for name, fits, *cells in fit.format_ranking_rows()
        ],
        "The distance is the typical number of standard deviations between the network and the "
        "model, over the statistics.",
    )
    yield from map(Text, fit.describe_failures())
    yield Heading("Statistics")
    yield Text(f"Each table sets the network among those of one model. {COMPARISON_NOTE}")
    columns = (column for name in DEFAULT_FIT_MEASURES for column in get_measure(name).columns)
    used_columns = [c for c in columns if c.about and c.name in fit.candidates[0].statistics]
    yield Terms({format_label(column.name): column.about for column in used_columns})
    for candidate in fit.candidates:
        yield Heading(candidate.model.name, level=3)
        caption = f"The network against {candidate.replicates} networks of {candidate.model.label}."
        yield build_comparison_table(candidate.statistics, caption)
    yield Heading("What was read")
    yield Table(("what", "as read"), format_input_rows(summarize_input(fit.network)))
    yield from build_command_section(fit.command)
    yield from build_files_section(
        {
            "fit.json": "These numbers at full precision",
            f"simulations/{STORE_NAME}": "The simulated networks' measures",
        }
    )
