"""Write an HTML page, and save each panel of its figures as PDF and PNG.

Rendering dominates a report's run time, and embedding a font costs more than drawing a panel.
Matplotlib therefore renders a figure's panels once, as the pages of one PDF. It holds the GIL, so a
second thread splits and rasterizes that PDF while the next figure is rendered.
"""

import base64
import io
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pypdfium2
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure, SubFigure
from matplotlib.transforms import Bbox
from PIL import Image

from pgpu.plot.images import render_figure, use_export_settings
from pgpu.plot.notebook import NotebookFigure, PanelBox
from pgpu.reports.page import Block, Link, Panel, PanelFigure, write_page
from pgpu.runtime.files import write_atomically

FILE_FORMATS = ("pdf", "png")
# Saves a mapping of file name to content, and returns each file's path relative to the page.
type FileSaver = Callable[[Mapping[str, bytes]], Mapping[str, str]]

PRINT_DPI = 300
_PAGE_DPI = 192  # Two image pixels per CSS pixel, for high-density displays.
_POINTS_PER_INCH = 72
_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe, even across documents.


@dataclass(frozen=True)
class Chart:
    """A page block holding a Matplotlib figure. `name` is sanitized to name its files.

    Each panel of a figure from `plot.panels` is a separate image, whose name ends with the label of
    its axes or else its number. Any other figure is one image.

    summary: if given, the chart is collapsed under this text until the reader expands it.
    save_combined: whether to save the entire figure as well, as `name`.
    """

    name: str
    figure: Figure | SubFigure
    caption: str
    summary: str = ""
    save_combined: bool = False


class _PanelImages(NamedTuple):
    """The contents of a panel's files in the order of `FILE_FORMATS`, and its inline image."""

    files: tuple[bytes, bytes]
    inline_png: bytes
    inline_size: tuple[int, int]


class _RenderedChart(NamedTuple):
    """`futures` has the images for each of `names`: the panels, then any combined figure."""

    names: list[str]
    futures: list[Future[_PanelImages]]
    panel_count: int
    caption: str
    summary: str


def _extract_page(pdf: bytes, index: int) -> bytes:
    with _PDFIUM_LOCK, pypdfium2.PdfDocument(pdf) as document:
        for other in reversed(range(len(document))):
            if other != index:
                document.del_page(other)
        document.save(buffer := io.BytesIO())
    body, keyword, trailer = buffer.getvalue().rpartition(b"trailer")
    return body + keyword + re.sub(rb"/ID\[.*?\]", b"", trailer)  # PDFium's file ID is random.


def _rasterize_page(pdf: bytes, index: int, dpi: int) -> tuple[bytes, tuple[int, int]]:
    """Return page `index` of `pdf` as a PNG, and its size in pixels."""
    with _PDFIUM_LOCK, pypdfium2.PdfDocument(pdf) as document:
        bitmap = document[index].render(scale=dpi / _POINTS_PER_INCH)
        image: Image.Image = bitmap.to_pil().copy()
        bitmap.close()
    image.save(buffer := io.BytesIO(), "png", compress_level=3, dpi=(dpi, dpi))
    return buffer.getvalue(), image.size


def _convert_page(pdf: bytes, raster_source: bytes, index: int, dpi: int) -> _PanelImages:
    inline_png, size = _rasterize_page(raster_source, index, _PAGE_DPI)
    png = inline_png if dpi == _PAGE_DPI else _rasterize_page(raster_source, index, dpi)[0]
    return _PanelImages((_extract_page(pdf, index), png), inline_png, size)


def _get_panel_boxes(figure: Figure) -> dict[Axes, PanelBox]:
    """Return the box of each panel, or nothing if `figure` cannot be split into panels."""
    # Figure-level artists, such as a shared legend, would be lost by cropping to the panels.
    if not isinstance(figure, NotebookFigure) or figure.legends or figure.texts:
        return {}
    is_split = len(figure.panel_boxes) == len(figure.axes)
    return dict(zip(figure.axes, figure.panel_boxes, strict=True)) if is_split else {}


def _render_pages(figure: Figure, boxes: Mapping[Axes, PanelBox]) -> bytes:
    """Return a PDF with a page for each of `boxes`, or for the entire figure if that is empty."""
    if not boxes:
        return render_figure(figure, "pdf", PRINT_DPI)
    buffer = io.BytesIO()
    with use_export_settings(), PdfPages(buffer, metadata={"CreationDate": None}) as pages:
        for ax, box in boxes.items():
            extents = [Bbox.from_extents(*box)]
            if legend := ax.get_legend():
                to_inches = figure.dpi_scale_trans.inverted()
                extents.append(legend.get_window_extent().transformed(to_inches))
            for other in boxes:
                other.set_visible(other is ax)
            pages.savefig(figure, dpi=PRINT_DPI, bbox_inches=Bbox.union(extents))
    for ax in boxes:
        ax.set_visible(True)
    return buffer.getvalue()


def _render_pdfs(figure: Figure, boxes: Mapping[Axes, PanelBox]) -> tuple[bytes, bytes]:
    """Return the PDF to save and the PDF to rasterize. They differ only for sub-pixel lines."""
    pdf = _render_pages(figure, boxes)
    # PDFium draws every line at least one pixel wide, which would saturate a dense network.
    lines = (line for ax in figure.axes for line in ax.lines)
    thin_lines = [line for line in lines if 0 < line.get_linewidth() < _POINTS_PER_INCH / _PAGE_DPI]
    for line in thin_lines:
        line.set_rasterized(True)
    raster_source = _render_pages(figure, boxes) if thin_lines else pdf
    for line in thin_lines:
        line.set_rasterized(False)
    return pdf, raster_source


def _reserve_file_name(name: str, taken: set[str]) -> str:
    """Return a portable file name absent from `taken`, ignoring case, and add it to `taken`."""
    stem = candidate = re.sub(r"[^\w+=-]+", "-", name).strip("-")[:60] or "figure"
    for suffix in range(2, len(taken) + 2):
        candidate = f"{stem}-{suffix}" if candidate.lower() in taken else candidate
    taken.add(candidate.lower())
    return candidate


def _render_chart(
    chart: Chart, executor: ThreadPoolExecutor, taken_names: set[str], dpi: int
) -> _RenderedChart:
    boxes = _get_panel_boxes(figure := chart.figure.figure)
    suffixes = [ax.get_label() or str(i) * (len(boxes) > 1) for i, ax in enumerate(boxes, 1)]
    names, layouts = [f"{chart.name}-{suffix}" for suffix in suffixes or [""]], [boxes]
    if chart.save_combined and len(boxes) > 1:
        names, layouts = [*names, chart.name], [boxes, {}]
    futures = []
    for layout in layouts:
        pdfs = _render_pdfs(figure, layout)
        futures += [executor.submit(_convert_page, *pdfs, i, dpi) for i in range(len(layout) or 1)]
    names = [_reserve_file_name(name, taken_names) for name in names]
    return _RenderedChart(names, futures, len(boxes) or 1, chart.caption, chart.summary)


def _build_panel_figure(chart: _RenderedChart, paths: Mapping[str, str]) -> PanelFigure:
    panels = []
    for name, future in zip(chart.names, chart.futures, strict=True):
        _, png, (width, height) = future.result()
        links = [Link(fmt.upper(), quote(paths[f"{name}.{fmt}"])) for fmt in FILE_FORMATS]
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        panels.append(Panel(source, width // 2, height // 2, links))
    combined_links = [link for panel in panels[chart.panel_count :] for link in panel.files]
    return PanelFigure(panels[: chart.panel_count], chart.caption, combined_links, chart.summary)


def write_page_with_charts(
    path: Path,
    title: str,
    blocks: Iterable[Block | Chart],
    save_files: FileSaver,
    navigation: Sequence[Link] = (),
    dpi: int = _PAGE_DPI,
) -> Path:
    """Save the charts with `save_files`, then write the page to `path` with its images inline."""
    names: set[str] = set()
    with ThreadPoolExecutor(1) as executor:
        rendered = [
            _render_chart(block, executor, names, dpi) if isinstance(block, Chart) else block
            for block in blocks
        ]
    files = {
        f"{name}.{file_format}": content
        for chart in rendered
        if isinstance(chart, _RenderedChart)
        for name, future in zip(chart.names, chart.futures, strict=True)
        for file_format, content in zip(FILE_FORMATS, future.result().files, strict=True)
    }
    paths = save_files(files)
    page_blocks = (
        _build_panel_figure(block, paths) if isinstance(block, _RenderedChart) else block
        for block in rendered
    )
    with write_atomically(path) as temporary_path:
        write_page(temporary_path, title, page_blocks, navigation)
    return path
