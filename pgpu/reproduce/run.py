"""Run the selected parts through the sweep pipeline, which grows each shared point once."""

import os
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from pgpu.pipeline.planning.plan import Plan
from pgpu.pipeline.planning.request import ExecutionConfig, Request
from pgpu.pipeline.run import OutputConfig, preview_pipeline, run_pipeline
from pgpu.reports.sweep import REPORT_NAME
from pgpu.reproduce.checks import Check
from pgpu.reproduce.parts import PARTS, load_parts
from pgpu.reproduce.report import COMPARISON_NAME, Section, write_part, write_report
from pgpu.reproduce.study import PAPER, QUICK, Study
from pgpu.store.results import Results


class Reproduction:
    """The paper's figures and tables. `only` selects parts, and `quick` uses small sizes."""

    def __init__(self, only: str | Iterable[str] | None = None, quick: bool = False) -> None:
        self.parts, self.scale = load_parts(only), QUICK if quick else PAPER
        names = (f"{name}.{suffix}" for name in self.parts for suffix in ("png", "pdf", "csv"))
        panels = (f"{name}-[1-9].{suffix}" for name in self.parts for suffix in ("png", "pdf"))
        self._output_names = (REPORT_NAME, COMPARISON_NAME, *names, *panels)
        only_option = ["--only", ",".join(self.parts)] * (len(self.parts) < len(PARTS))
        self._command_arguments = ["pgpu", "reproduce", *only_option, *["--quick"] * quick]

    @property
    def requests(self) -> list[Request]:
        """The networks and measures that the selected parts need."""
        return [
            request for part in self.parts.values() for request in part.build_requests(self.scale)
        ]

    def preview(
        self, out: str | os.PathLike[str], seed: int = 1, execution: ExecutionConfig | None = None
    ) -> Plan:
        """Return the plan of what `run` would compute."""
        return preview_pipeline(
            self.requests, seed, execution, OutputConfig(out, self._output_names)
        )

    def run(
        self,
        out: str | os.PathLike[str],
        seed: int = 1,
        execution: ExecutionConfig | None = None,
        on_part: Callable[[int, int], object] = lambda completed, total: None,
    ) -> dict[str, list[Check]]:
        """Compute what is missing from `out`, write the report there, and return checks by part.

        `on_part` is called after each part with the completed and total part counts.
        """
        sections: dict[str, Section] = {}
        command = shlex.join([*self._command_arguments, "--seed", str(seed)])

        def write_outputs(results: Results, directory: Path) -> None:
            for name, part in self.parts.items():
                study = Study(self.scale, part.build_requests(self.scale), results)
                sections[name] = write_part(name, part, study, directory, sections)
                on_part(len(sections), len(self.parts))
            write_report(sections, self.scale, results.provenance["seed"], command, directory)

        output = OutputConfig(out, self._output_names, write_outputs, command=command)
        run_pipeline(self.requests, seed, execution, output)
        return {name: section.checks for name, section in sections.items()}
