"""Write the files of an analysis or a fit, replacing only earlier ones of the same `kind`."""

import os
from collections.abc import Callable
from pathlib import Path

from pgpu.errors import ParameterError
from pgpu.reports.figure_directory import validate_figure_directory
from pgpu.runtime.files import validate_path, validate_writable_directory, write_atomically

REPORT_FILENAME = "report.html"


def validate_analysis_directory(out: str | os.PathLike[str], kind: str = "analysis") -> Path:
    """Return `out` as a path. Raise if it is not writable, or unrelated files would be replaced."""
    directory = validate_path("out", out)
    validate_writable_directory(directory)
    validate_figure_directory(directory)
    signatures = {REPORT_FILENAME: f'id="pgpu-{kind}"', f"{kind}.json": '"pgpu_version"'}
    for name, signature in signatures.items():
        path = directory / name
        if path.exists() and not (path.is_file() and signature.encode() in path.read_bytes()):
            problem = f"already holds a {name} that is not from an earlier {kind}"
            raise ParameterError("out", f"{directory} {problem}; choose another directory")
    return directory


def write_analysis(
    directory: Path, kind: str, json_text: str, write_report: Callable[[Path], None]
) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    with write_atomically(directory / f"{kind}.json") as json_path:
        json_path.write_text(json_text + "\n", encoding="utf-8")
        write_report(directory / REPORT_FILENAME)
