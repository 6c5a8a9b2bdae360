"""The pages that compare families. Each public function adds one and returns the index's link."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pgpu.atlas import study_plots
from pgpu.atlas.claims import normalize_by_ring
from pgpu.atlas.contents import (
    LARGEST_SIZE,
    PLANAR,
    PLANAR_REPLICATES,
    RING,
    SMALL_WORLD,
    abbreviate_names,
    list_comparison_datasets,
    list_planar_models,
)
from pgpu.atlas.descriptions import SEARCH_TERMS, build_terms
from pgpu.atlas.entries import SEARCHES, DatasetEntry, get_column
from pgpu.atlas.site import StaticSite, make_link
from pgpu.models.families.names import format_dataset_name
from pgpu.models.families.power_list import PowerList
from pgpu.reports.charts import Chart
from pgpu.reports.page import Answer, Block, Heading, Link, Table, Text
from pgpu.store.results import Results

type Blocks = list[Block | Chart]


def _add_study_page(
    site: StaticSite, name: str, title: str, blocks: Blocks, names: Sequence[str]
) -> Link:
    site.add_page(path := f"studies/{name}.html", title, blocks, names)
    return make_link(title, path, from_index=True)


def add_power_list_page(site: StaticSite, names: Sequence[str]) -> Link:
    model = PowerList(n=12159, k=1, gamma=2.1)
    bins = zip(*np.unique(model.quotas, return_counts=True), strict=True)
    lead = (
        f"The list for γ = {model.gamma} and K = 1 has {model.n:,} nodes and {model.stubs:,} "
        f"stubs, and its largest quota is {model.quotas[0]:,}."
    )
    blocks: Blocks = [
        Answer(lead, [Text("The classes RdE, RdN, TdL and TdS wire lists such as this one.")]),
        build_terms("power list"),
        Chart("power-list", study_plots.plot_power_list(model.quotas), "The nodes of each quota."),
        Table(["Quota", "Nodes"], [(f"{quota}", f"{count:,}") for quota, count in bins]),
    ]
    return _add_study_page(site, "power-list", "A sample power list", blocks, names)


def _build_search_answer(entries: Sequence[DatasetEntry]) -> Answer:
    n = max(entry.model.n for entry in entries)
    largest = [entry for entry in entries if entry.model.n == n]
    medians = {label: np.median(get_column(largest, name)) for name, label in SEARCHES.items()}
    looks = ", ".join(f"{label} {median:.1f}" for label, median in medians.items())
    lead = f"At N = {n:,}, the median dataset takes this many looks in each search: {looks}."
    return Answer(lead, [Text("Each point below is a mean over one dataset's samples.")])


def add_searches_page(site: StaticSite, entries: Sequence[DatasetEntry]) -> Link:
    bags: dict[str, list[tuple[int, float]]] = defaultdict(list)
    by_class: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        looks, family = entry.row["search_power_law"], entry.family
        by_class["All sizes"][family.class_name].append(looks)
        if entry.model.n == LARGEST_SIZE:
            by_class[f"N = {LARGEST_SIZE:,}"][family.class_name].append(looks)
        if family.class_name == "Bag":
            bags[family.format_name()].append((entry.model.n, looks))
    blocks: Blocks = [
        _build_search_answer(entries),
        build_terms("dataset", "family", "N", *SEARCH_TERMS),
    ]
    if bags:
        figure = study_plots.plot_bag_searches({k: np.transpose(v) for k, v in bags.items()})
        caption = "The power-law search on the Bag datasets, pooled and then by family."
        blocks += [Heading("Within a class: Bag"), Chart("bag", figure, caption)]
    figure = study_plots.plot_class_searches(by_class)
    caption = "The power-law search on each dataset, in rising order within its class."
    wirings = Text([Link("The index", "../index.html#families"), "says how each class is wired."])
    blocks += [Heading("Between classes"), wirings, Chart("classes", figure, caption)]
    if largest := [entry for entry in entries if entry.model.n == LARGEST_SIZE]:
        means = {label: get_column(largest, name) for name, label in SEARCHES.items()}
        count = sum(
            len(entry.get_array(f"{name}_samples")) for entry in largest for name in SEARCHES
        )
        caption = f"{count:,} searches, on the graphs of {LARGEST_SIZE:,} nodes "
        caption += f"({len(largest):,} in all)."
        figure = study_plots.plot_ranked_searches(means)
        blocks += [Heading("The three searches"), Chart("ranked", figure, caption)]
    names = abbreviate_names(entry.model for entry in entries)
    return _add_study_page(site, "searches", "Searches by family and class", blocks, names)


def add_small_world_page(site: StaticSite, study: Sequence[DatasetEntry]) -> Link:
    digest, summary = "studies/small-world-digest.txt", "studies/small-world-summary.txt"
    site.add_text_file(digest, [entry.format_digest() for entry in study])
    site.add_text_file(summary, [entry.format_summary() for entry in study])
    probabilities = get_column(study, "p")[: len(study) // 2]
    description = (
        f"{len(study):,} datasets: SmW+ and SmW- with {RING.n} nodes of ring degree {RING.k}, at "
        f"{len(probabilities)} random values of P up to 0.5. They have their own"
    )
    clustering, path = normalize_by_ring(study)
    nearest = np.argsort(abs(probabilities - 0.1))[:20]
    lead = (
        f"Near P = 0.1 the characteristic path has fallen to {path[:, nearest].mean():.0%} of the "
        f"ring's, while the clustering is at {clustering[:, nearest].mean():.0%}."
    )
    caption = "Clustering and characteristic path against P, as fractions of the plain ring's."
    files = Text(
        [description, make_link("digest", digest), "and", make_link("summary", summary), "files."]
    )
    blocks: Blocks = [
        Answer(lead, [files]),
        build_terms("P", "sample", "clustering", "characteristic path"),
        Chart(SMALL_WORLD, study_plots.plot_small_worlds(probabilities, clustering, path), caption),
    ]
    return _add_study_page(
        site, SMALL_WORLD, "Clustering and path in small worlds", blocks, [SMALL_WORLD]
    )


def add_planar_page(site: StaticSite, results: Results) -> Link:
    planar, baselines = list_planar_models(), list_comparison_datasets()
    selection = results.select([*planar, *baselines], PLANAR_REPLICATES)
    rows = [selection.summary_row(model) for model in selection.models]
    names = [f"planar, χ = {model.chi:g}" for model in planar]
    names += map(format_dataset_name, baselines)
    titles = {name: f"{label.capitalize()} search" for name, label in SEARCHES.items()}
    titles["search_shortest"] = "Shortest path"
    means, deviations = (
        np.array([[row[f"{name}_{statistic}"] for name in titles] for row in rows])
        for statistic in ("mean", "sd")
    )
    last = len(planar) - 1
    curves = np.stack([means, deviations])[:, : last + 1].transpose(2, 0, 1)
    figure = study_plots.plot_planar_searches(
        [model.chi for model in planar],
        dict(zip(titles.values(), curves, strict=True)),
        dict(zip(names[last + 1 :], means[last + 1 :], strict=True)),
    )
    cells = [
        [name, f"{row['nodes_mean']:,.0f}", f"{2 * row['edges_mean'] / row['nodes_mean']:.2f}"]
        + [f"{row['max_degree_mean']:.0f}"]
        + [f"{row[f'{c}_mean']:.2f} ± {row[f'{c}_sd']:.2f}" for c in titles]
        for name, row in zip(names, rows, strict=True)
    ]
    best = np.array(list(SEARCHES.values()))[means[:, : len(SEARCHES)].argmin(axis=1)]
    lead = (
        f"The power-law search takes {means[0, 0]:.1f} looks at χ = 0, where no edges cross, and "
        f"{means[last, 0]:.1f} at χ = 1, where any may. On Densmore's networks it takes from "
        f"{means[last + 1 :, 0].min():.1f} to {means[last + 1 :, 0].max():.1f}."
    )
    description = (
        "Planar growth with m = 2 is set beside Densmore's networks of the same size and mean "
        "degree. No search uses the nodes' positions. The fewest looks are the "
        f"{best[0]} search's at χ = 0, and the {best[last]} search's at χ = 1."
    )
    caption_prefix = f"Means and standard deviations over {PLANAR_REPLICATES} networks"
    blocks: Blocks = [
        Answer(lead, [Text(description)]),
        build_terms("m", "χ", "dataset", *SEARCH_TERMS),
        Chart(PLANAR, figure, f"{caption_prefix} at each χ. Level lines are Densmore's networks."),
        Table(
            ["Model", "Nodes", "Mean degree", "Max degree", *titles.values()],
            cells,
            f"{caption_prefix}, each searched between 100 pairs of nodes.",
        ),
    ]
    return _add_study_page(site, PLANAR, "How searchable is planar growth?", blocks, [PLANAR])
