"""Render figures to image files. The output bytes are deterministic."""

import contextlib
import io
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure, SubFigure

_SAVEFIG_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
# Journals reject the Type 3 fonts that Matplotlib embeds by default. Its PDF writer also reads
# ps.fonttype, and if that is 3 it splits each font into several subsets, which is slow.
_RC_PARAMS: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "pgpu"}
# rcParams is process-wide, so overlapping rc_context calls would restore each other's values.
_RC_PARAMS_LOCK = threading.RLock()


@contextlib.contextmanager
def use_export_settings() -> Iterator[None]:
    """Set the `rcParams` that embed TrueType fonts and make SVG ids deterministic."""
    with _RC_PARAMS_LOCK, matplotlib.rc_context(_RC_PARAMS):
        yield


def render_figure(figure: Figure | SubFigure, file_format: str, dpi: int = 200) -> bytes:
    """Render `figure` in `file_format`: `png`, `svg` or `pdf`."""
    buffer = io.BytesIO()
    with use_export_settings():
        figure.figure.savefig(buffer, format=file_format, dpi=dpi, **_SAVEFIG_OPTIONS[file_format])
    return buffer.getvalue()


def save_figure(figure: Figure | SubFigure, path: Path, dpi: int = 200) -> None:
    """Write `figure` to `path` in the format given by its suffix: `.png`, `.svg` or `.pdf`."""
    path.write_bytes(render_figure(figure, path.suffix[1:].lower(), dpi))
