"""Build an atlas: run its models through the pipeline, then write its text files and its site."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pgpu.atlas import study_pages
from pgpu.atlas.claims import Claim, evaluate_claims
from pgpu.atlas.contents import (
    PLANAR,
    SMALL_WORLD,
    STUDIES,
    AtlasContents,
    abbreviate_names,
    list_small_world_models,
)
from pgpu.atlas.descriptions import format_atlas_command
from pgpu.atlas.entries import DatasetEntry, load_entries
from pgpu.atlas.family_pages import add_class_pages
from pgpu.atlas.index_page import build_index_blocks
from pgpu.atlas.site import CHART_DIRECTORY, PictureProgress, StaticSite
from pgpu.models.families.names import CLASSES
from pgpu.pipeline.planning.plan import Plan
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.pipeline.run import OutputConfig, preview_pipeline, run_pipeline
from pgpu.runtime.files import validate_path, write_atomically
from pgpu.runtime.limits import get_available_cores
from pgpu.runtime.validation import MAX_SEED, validate_integer
from pgpu.store.results import Results

# Lists the datasets and studies built in the output directory, one per line.
_MANIFEST_NAME = ".pgpu-atlas"
_OUTPUT_PATTERNS = (
    *(_MANIFEST_NAME, "index.html", "digest.txt", "summary.txt", "pictures/*/*.png"),
    *("families/*.html", "classes/*.html", "studies/*.html", "studies/small-world-*.txt"),
    f"{CHART_DIRECTORY}/*.pdf",
)


class AtlasFindings(NamedTuple):
    """The datasets of an atlas, and the verdicts on Densmore's claims."""

    entries: list[DatasetEntry]
    claims: list[Claim]


class Atlas:
    """The datasets, families, classes and studies in `names`, plus those already in `directory`.

    Empty `names` selects everything.
    """

    def __init__(
        self, names: Sequence[str], directory: str | os.PathLike[str], seed: int = 1
    ) -> None:
        self.seed = validate_integer("seed", seed, 0, MAX_SEED)
        self.output_directory = validate_path("out", directory)
        manifest = self.output_directory / _MANIFEST_NAME
        self._recorded_names = manifest.read_text().split() if manifest.is_file() else []
        self.contents = AtlasContents.from_names(
            [*(names or [*CLASSES, *STUDIES]), *self._recorded_names]
        )
        abbreviated = [*abbreviate_names(self.contents.datasets), *self.contents.studies]
        self._command_names = [] if abbreviated == [*CLASSES, *STUDIES] else abbreviated

    def preview(self, execution: ExecutionConfig) -> Plan:
        """Return the plan of what `build` would compute."""
        requests = self.contents.build_requests(self.seed)
        return preview_pipeline(
            requests, self.seed, execution, OutputConfig(self.output_directory, _OUTPUT_PATTERNS)
        )

    def build(
        self, execution: ExecutionConfig, progress: PictureProgress = lambda *_: None
    ) -> AtlasFindings:
        """Compute and render whatever is missing. `progress` is called after each picture."""
        findings = []

        def write_site(results: Results, directory: Path) -> None:
            site = StaticSite(self.seed)
            findings.append(self._populate_site(site, results))
            self._write_manifest()
            site.write(directory, execution.workers or get_available_cores(), progress)

        requests = self.contents.build_requests(self.seed)
        output = OutputConfig(
            self.output_directory,
            _OUTPUT_PATTERNS,
            write_site,
            command=format_atlas_command(self._command_names, self.seed),
        )
        run_pipeline(requests, self.seed, execution, output)
        return findings[0]

    def _write_manifest(self) -> None:
        if self.contents.names != self._recorded_names:
            with write_atomically(self.output_directory / _MANIFEST_NAME) as temporary_path:
                temporary_path.write_text("\n".join(self.contents.names))

    def _populate_site(self, site: StaticSite, results: Results) -> AtlasFindings:
        entries, study = load_entries(results, self.contents.datasets), []
        site.add_text_file("digest.txt", [entry.format_digest() for entry in entries])
        site.add_text_file("summary.txt", [entry.format_summary() for entry in entries])
        studies = [study_pages.add_power_list_page(site, self._command_names)]
        if entries:
            studies.append(study_pages.add_searches_page(site, entries))
        if SMALL_WORLD in self.contents.studies:
            study = load_entries(results, list_small_world_models(self.seed))
            studies.append(study_pages.add_small_world_page(site, study))
        if PLANAR in self.contents.studies:
            studies.append(study_pages.add_planar_page(site, results))

        verdicts = evaluate_claims(entries, study)
        by_class = itertools.groupby(entries, lambda entry: entry.family.class_name)
        classes = [block for _, members in by_class for block in add_class_pages(site, [*members])]
        index = build_index_blocks(entries, verdicts, studies, classes, self.seed)
        site.add_page("index.html", "An atlas of power-law networks", index, self._command_names)
        return AtlasFindings(entries, verdicts)
