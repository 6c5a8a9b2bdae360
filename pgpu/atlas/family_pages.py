"""A page per family, and per class a page for each kind of picture."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from pgpu.atlas import pictures
from pgpu.atlas.contents import SIZES, abbreviate_names
from pgpu.atlas.descriptions import (
    SEARCH_TERMS,
    WIRING_DESCRIPTIONS,
    build_terms,
    describe_class_parameters,
    describe_family_name,
    get_third_parameter_symbol,
)
from pgpu.atlas.entries import SEARCHES, DatasetEntry
from pgpu.atlas.site import StaticSite, make_link
from pgpu.models.families.names import CLASSES, Family
from pgpu.models.families.power_list import PowerList
from pgpu.reports.common_blocks import format_count
from pgpu.reports.exponents import describe_exponent
from pgpu.reports.page import Answer, Block, Gallery, Heading, Inline, Link, Picture, Table, Text

DRAWN_SIZES, PLOTTED_SIZES = SIZES[:3], SIZES[-2:]
_MAX_DRAWN_NODES, _MAX_DRAWN_EDGES = 500, 5000
_COLOUR_KEY = (
    "The root, the node with the most edges, is red. Nodes one hop from it are green, those at two "
    "are yellow, and those at three have a red border."
)
_DRAWING_NOTES = {
    "graphs": f"Every edge is drawn. {_COLOUR_KEY}",
    "roots": f"Only each node's link towards the root is drawn. {_COLOUR_KEY}",
}
# For each kind of picture: its display name, and the terms to define beside it.
_TOPICS = {
    "graphs": ("drawings", ()),
    "roots": ("trees from the root", ()),
    "histogram": ("degrees", ("least squares",)),
    "levels": ("levels", ("root", "level")),
    "search": ("searches", SEARCH_TERMS),
}
# The tables on a family page: each caption maps to its columns and their headings.
_TABLES = {
    "The whole network, and its levels from the root.": {
        "edges": "Edges",
        "level_max": "Deepest level",
        "level_mean": "Mean level",
        "level_median": "Median level",
    },
    "Mean looks of each search, and the mean hops from source to target, over the samples.": {
        **{name: f"{label.capitalize()} search" for name, label in SEARCHES.items()},
        "search_shortest": "Shortest path",
    },
    "Estimates from the samples. These levels take each sample as the root, and are averaged.": {
        "sample_clustering": "Clustering",
        "char_path": "Characteristic path",
        "sample_diameter": "Diameter",
        "sample_level_max": "Deepest level",
        "sample_level_mean": "Mean level",
        "sample_level_median": "Median level",
    },
}


def _add_drawings(site: StaticSite, entry: DatasetEntry) -> dict[str, Picture]:
    key = entry.model.key(site.seed, 0)
    return {
        kind: site.add_picture(
            f"pictures/{kind}/{entry.name}.png",
            f"{entry.name}: N = {entry.model.n:,}",
            partial(pictures.render_network, entry.model, key, kind == "roots"),
        )
        for kind in _DRAWING_NOTES
    }


def _add_plots(site: StaticSite, entry: DatasetEntry) -> dict[str, Picture]:
    model, fit, row, nominal = entry.model, entry.least_squares_fit, entry.row, None
    if isinstance(model, PowerList):
        degrees = np.arange(model.k, model.quotas[0] + 1)
        weights = (degrees / model.k) ** -model.gamma
        nominal = np.array([degrees, model.n * weights / weights.sum()])[:, [0, -1]]
    fit_caption = "no line, since under three degrees lie from the commonest up"
    if fit:
        fit_caption = (
            f"least squares from degree {fit.min_degree} gives γ = {fit.exponent:.2f}, with "
            f"standard fit {fit.standard_fit:.2f} and chi-square {fit.chi_square:,.1f}"
        )
    fit_caption += f". {describe_exponent(entry.results.summary_row(model))}"
    looks = np.array([entry.get_array(f"{name}_samples") for name in SEARCHES])
    means = ", ".join(f"{label} {row[name]:.2f}" for name, label in SEARCHES.items())
    histogram = entry.get_array("degree_histogram")
    plots = {
        "histogram": (
            fit_caption,
            partial(pictures.render_degree_histogram, histogram, fit, nominal),
        ),
        "levels": (
            f"deepest level {entry.format_cell('level_max')}, "
            f"mean {entry.format_cell('level_mean')}, median {entry.format_cell('level_median')}",
            partial(pictures.render_level_histogram, entry.get_array("level_histogram")),
        ),
        "search": (f"mean looks are {means}", partial(pictures.render_searches, looks)),
    }
    return {
        kind: site.add_picture(
            f"pictures/{kind}/{entry.name}.png", f"{entry.name}: {caption}", renderer
        )
        for kind, (caption, renderer) in plots.items()
    }


def _build_tables(entries: Sequence[DatasetEntry], anchors: Mapping[int, Link]) -> Iterator[Table]:
    for index, (caption, columns) in enumerate(_TABLES.items()):
        header = ["N", *columns.values()]
        rows: list[list[Inline]] = [
            [f"{e.model.n:,}", *map(e.format_cell, columns)] for e in entries
        ]
        if index == 0:
            header += ["Dataset", "Pictures"]
            for row, entry in zip(rows, entries, strict=True):
                row += [entry.name, anchors.get(entry.model.n, "none")]
        yield Table(header, rows, caption)


def _build_answer(largest: DatasetEntry) -> Answer:
    row, family = largest.row, largest.family
    looks = ", ".join(f"{label} {row[name]:.1f}" for name, label in SEARCHES.items())
    lead = (
        f"At N = {largest.model.n:,} there are {row['edges']:,} edges, and the largest degree is "
        f"{row['max_degree']:,}. The searches take this many looks, or visits to nodes: {looks}."
    )
    return Answer(
        lead, [Text(describe_family_name(family)), Text(WIRING_DESCRIPTIONS[family.class_name])]
    )


def _get_family_path(family: Family) -> str:
    return f"families/{family.format_name()}.html"


def _add_family_page(site: StaticSite, entries: Sequence[DatasetEntry]) -> dict[str, list[Picture]]:
    """Add the page of one family, and return its pictures by topic for the class pages."""
    family, is_complete = entries[0].family, set(SIZES) <= {entry.model.n for entry in entries}
    by_topic: dict[str, list[Picture]] = defaultdict(list)
    plots: list[Block] = []
    anchors: dict[int, Link] = {}
    for entry in entries:
        n = entry.model.n
        # A dataset requested individually gets every picture that is legible at its size.
        is_individual = not (is_complete and n in SIZES)
        legible = n <= _MAX_DRAWN_NODES and entry.row["edges"] <= _MAX_DRAWN_EDGES
        if legible and (is_individual or n in DRAWN_SIZES):
            anchors[n] = Link("drawings", "#graphs")
            for kind, picture in _add_drawings(site, entry).items():
                by_topic[kind].append(picture)
        if is_individual or n in PLOTTED_SIZES:
            anchors[n] = Link("plots", f"#plots-{n}")
            plot_pictures = _add_plots(site, entry)
            plots += [
                Heading(f"Plots at N = {n:,}", f"plots-{n}"),
                Gallery(list(plot_pictures.values())),
            ]
            for kind, picture in plot_pictures.items():
                by_topic[f"{kind} {n}"].append(picture)
    blocks: list[Block] = [
        _build_answer(entries[-1]),
        Heading("At each size"),
        *_build_tables(entries, anchors),
        build_terms(
            "root", "level", *SEARCH_TERMS, "clustering", "characteristic path", "diameter"
        ),
    ]
    for kind, note in _DRAWING_NOTES.items():
        if kind in by_topic:
            heading = Heading(_TOPICS[kind][0].capitalize(), kind)
            blocks += [heading, Text(note), Gallery(by_topic[kind])]
    is_power_list = isinstance(entries[0].model, PowerList)
    blocks += [*plots, build_terms("least squares", *["power list"] * is_power_list)]
    title = f"{family.format_name()}: {CLASSES[family.class_name]}"
    class_link = _make_class_link(family.class_name)
    site.add_page(_get_family_path(family), title, blocks, _get_command_names(entries), class_link)
    return by_topic


def _get_command_names(entries: Sequence[DatasetEntry]) -> list[str]:
    return abbreviate_names(entry.model for entry in entries)


def _make_class_link(class_name: str) -> Link:
    return Link(class_name, f"../index.html#{CLASSES[class_name]}")


def _format_topic(topic: str) -> str:
    """Format `topic`, a picture kind with an optional size, as in `levels at N = 1,000`."""
    kind, _, n = topic.partition(" ")
    return f"{_TOPICS[kind][0]} at N = {int(n):,}" if n else _TOPICS[kind][0]


def _build_family_table(families: Sequence[Family], from_index: bool = False) -> Table:
    """Return a table of links to `families`: a row per K, ordered by the third parameter."""
    rows = []
    for k, members in itertools.groupby(families, lambda family: family.k):
        links = [make_link(f.format_name(), _get_family_path(f), from_index) for f in members]
        rows.append((str(k), _join_links(links)))
    return Table(["K", f"Families, by {get_third_parameter_symbol(families[0].class_name)}"], rows)


def add_class_pages(site: StaticSite, entries: Sequence[DatasetEntry]) -> list[Block]:
    """Add the pages of one class, and return its section of the index."""
    class_name = entries[0].family.class_name
    by_family = {
        family: _add_family_page(site, list(members))
        for family, members in itertools.groupby(entries, lambda entry: entry.family)
    }
    description = Text(f"{WIRING_DESCRIPTIONS[class_name]} {describe_class_parameters(class_name)}")
    topics = sorted(
        {topic for by_topic in by_family.values() for topic in by_topic}, key=_get_topic_sort_key
    )
    paths = {topic: f"classes/{class_name}_{topic.replace(' ', '_')}.html" for topic in topics}
    for topic, path in paths.items():
        topic_pictures = {
            family: by_topic[topic] for family, by_topic in by_family.items() if topic in by_topic
        }
        gallery = Gallery([picture for by_topic in topic_pictures.values() for picture in by_topic])
        text, terms = _format_topic(topic), _TOPICS[topic.partition(" ")[0]][1]
        datasets = format_count(len(gallery.pictures), "dataset")
        lead = f"The {text}, for {datasets} of the class {class_name}."
        blocks: list[Block] = [
            Answer(lead, [description]),
            Text(_DRAWING_NOTES[topic]) if topic in _DRAWING_NOTES else build_terms(*terms),
            gallery,
            Heading("Families"),
            _build_family_table(list(topic_pictures)),
        ]
        sibling_links = [
            make_link(_format_topic(other), paths[other]) for other in topics if other != topic
        ]
        names = _get_command_names(entries)
        site.add_page(
            path,
            f"{class_name}: {text}",
            blocks,
            names,
            _make_class_link(class_name),
            *sibling_links,
        )
    summaries = [
        make_link(_format_topic(topic), path, from_index=True) for topic, path in paths.items()
    ]
    return [
        Heading(f"{class_name}: {CLASSES[class_name]}", CLASSES[class_name], level=3),
        description,
        _build_family_table(list(by_family), from_index=True),
        Text(["Across the class:", *_join_links(summaries)]),
    ]


def _get_topic_sort_key(topic: str) -> tuple[bool, str, int]:
    kind, _, n = topic.partition(" ")
    return kind not in _DRAWING_NOTES, kind, int(n or 0)


def _join_links(links: Sequence[Link]) -> list[Inline]:
    parts: list[Inline] = [part for link in links for part in ("·", link)]
    return parts[1:]
