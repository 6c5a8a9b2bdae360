"""Check the manual's examples, links and column tables. Each page runs in its own directory."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pgpu.measures import MEASURES, get_measure
from pgpu_cli.app import app

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if CODE_BLOCK.search(page.read_text("utf-8"))
]
# On other pages these commands run full-size studies, so they get `--dry-run`.
LONG_COMMANDS, RUN_IN_FULL = {"sweep", "reproduce", "atlas"}, {"tutorial.md", "extending.md"}
CLUSTER_PATTERN = re.compile(r"tcp://|\$")


def run_commands(script, in_full):
    for line in script.splitlines():
        if line.startswith("pgpu ") and not CLUSTER_PATTERN.search(line):
            arguments = shlex.split(line, comments=True)[1:]
            dry_run = arguments[0] in LONG_COMMANDS and not in_full
            result = CliRunner().invoke(
                app, arguments + ["--dry-run"] * dry_run, catch_exceptions=False
            )
            assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__main__"}
    try:
        for language, code in CODE_BLOCK.findall(page.read_text("utf-8")):
            if language == "sh":
                run_commands(code, page.name in RUN_IN_FULL)
            elif file_header := re.match(r"# (\w+\.py)\n", code):
                Path(file_header[1]).write_text(code, "utf-8")
            elif not CLUSTER_PATTERN.search(code):
                exec(compile(code, page, "exec"), namespace)
    finally:
        for file in tmp_path.glob("*.py"):
            sys.modules.pop(file.stem, None)


def test_internal_links_resolve():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [
                    re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
                ]
                assert anchor in anchors, f"{page.name}: {file}#{anchor}"


def test_results_page_lists_declared_columns_of_every_measure():
    page = (ROOT / "docs/results.md").read_text("utf-8")
    section = page.split("## `realisations.parquet`")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| ([^|]*) \|", section, re.MULTILINE)
    documented = {name: re.findall(r"`(\w+)`", cell) for name, cell in rows}
    declared = {name: [column.name for column in get_measure(name).columns] for name in MEASURES}
    assert documented == {name: columns for name, columns in declared.items() if columns}
