"""Figure and axes subclasses that a notebook displays as images.

Jupyter displays only figures registered with pyplot. These classes implement IPython's
`_repr_png_` instead, which needs no backend and no global state.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure, SubFigure

from pgpu.plot.images import render_figure, use_export_settings

type PngWithMetadata = tuple[bytes, dict[str, int]]
# Left, bottom, right and top, in inches from the bottom left corner of the figure.
type PanelBox = tuple[float, float, float, float]
_DISPLAY_DPI = 100  # The image is rendered at twice this, for high-density displays.


def _render_for_notebook(figure: Figure | SubFigure) -> PngWithMetadata:
    width = round(_DISPLAY_DPI * figure.figure.get_figwidth())
    return render_figure(figure, "png", 2 * _DISPLAY_DPI), {"width": width}


class NotebookFigure(Figure):
    """A figure whose `panel_boxes`, one per axes, let a report save each panel separately."""

    panel_boxes: Sequence[PanelBox] = ()

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save the figure as Matplotlib does, but with TrueType instead of Type 3 fonts."""
        # PdfPages embeds its fonts on close, with the font type that is set at that time.
        with contextlib.nullcontext() if isinstance(fname, PdfPages) else use_export_settings():
            super().savefig(fname, **options)

    def _repr_png_(self) -> PngWithMetadata:
        return _render_for_notebook(self)


class NotebookAxes(Axes):
    def _repr_png_(self) -> PngWithMetadata:
        return _render_for_notebook(self.figure)
