"""The style shared by all figures: sizes, axes and a colour-blind-safe palette."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from pgpu.plot.notebook import NotebookAxes, NotebookFigure

type StyleValue = Any  # A Matplotlib keyword argument, whose type depends on the keyword.
type Style = dict[str, StyleValue]

# The Okabe–Ito palette without yellow, then five further colours. Markers differ too, for greyscale
# printing. The lengths are coprime, so that series beyond the twelfth get new combinations.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#888888", "#8C510A"),
)
MARKERS = "os^Dv<>Pp*Xdh"
FOREGROUND = "#1F2933"
_CHARACTERS_PER_INCH = 14  # At the font size of a legend.
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def series(index: int, **overrides: StyleValue) -> Style:
    """Return the colour and marker for one of several unordered series.

    Parameters
    ----------
    index : int
        The zero-based index of the series.
    **overrides
        Further style keywords, which take precedence.

    Returns
    -------
    dict
        Keywords for a plot.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.plot.series(1, label="m = 2")
    {'color': '#D55E00', 'marker': 's', 'label': 'm = 2'}
    """
    style = {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}
    return style | overrides


def graded(index: int, count: int) -> Style:
    """Return the colour and marker for one of several ordered series, from dark to light.

    Parameters
    ----------
    index, count : int
        The zero-based index of the series, and the number of series.

    Returns
    -------
    dict
        Keywords for a plot.

    Examples
    --------
    >>> import pgpu
    >>> ax = pgpu.plot.measure([1, 2], [3, 4], **pgpu.plot.graded(0, 5))
    """
    return series(index, color=colormaps["viridis"](0.9 * index / max(count - 1, 1)))


def panels(
    count: int = 1,
    columns: int = 2,
    size: tuple[float, float] = (4.6, 3.5),
    margins: tuple[float, float, float, float] = (0.8, 0.55, 0.2, 0.3),
    header: float = 0,
) -> tuple[Figure, list[Axes]]:
    """Create a figure of panels in the reports' style, without registering it with pyplot.

    In a notebook, the figure or any of its axes shows as an image when it ends a cell.

    Parameters
    ----------
    count, columns : int
        The number of panels, in total and per row.
    size : (width, height)
        The size of each panel including its margins, in inches.
    margins : (left, bottom, right, top)
        In inches. They are fixed because a layout engine would double the rendering time.
    header : float
        The blank space above the panels, in inches.

    Returns
    -------
    figure : Figure
    axes : list of Axes

    Examples
    --------
    >>> import pgpu
    >>> figure, axes = pgpu.plot.panels(3, columns=3, size=(4, 3))
    >>> len(axes), figure.get_size_inches().tolist()
    (3, [12.0, 3.0])
    """
    columns = min(columns, count)
    rows = -(-count // columns)
    (width, height), (left, bottom, right, top) = size, margins
    figure = NotebookFigure((columns * width, rows * height + header))
    axes, boxes = [], []
    for index in range(count):
        row, column = divmod(index, columns)
        x, y = column * width + left, (rows - 1 - row) * height + bottom
        inches = [(x, y), (width - left - right, height - bottom - top)]
        ax = figure.add_axes(
            tuple((inches / figure.get_size_inches()).flat), axes_class=NotebookAxes
        )
        ax.spines[["top", "right"]].set_visible(False)
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        # Fixed label positions stop Matplotlib from measuring every tick label again.
        ax.xaxis.set_label_coords(0.5, -0.32 / (height - bottom - top))
        ax.yaxis.set_label_coords((0.18 - left) / (width - left - right), 0.5)
        axes.append(ax)
        boxes.append((x - left, y - bottom, x - left + width, y - bottom + height))
    figure.panel_boxes = () if header else boxes
    return figure, axes


def get_or_create_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new single-panel figure if it is None."""
    return panels()[1][0] if ax is None else ax


def set_panel_title(ax: Axes, text: str) -> None:
    """Set the title of `ax`. Mathtext is disabled, so `text` may be user input."""
    ax.set_title(text, loc="left", fontsize=10, y=1, parse_math=False)


def legend(ax: Axes, **options: StyleValue) -> Axes:
    """Add a legend of the labelled artists on `ax`, if there are any.

    Parameters
    ----------
    ax : Axes
    **options
        For Matplotlib's `legend`.

    Returns
    -------
    Axes
        `ax`, so that a cell that ends here shows the figure.

    Examples
    --------
    >>> import pgpu
    >>> ax = pgpu.plot.legend(pgpu.plot.measure([1, 2], [3, 4], label="mine"))
    >>> ax.get_legend().get_texts()[0].get_text()
    'mine'
    """
    if options.get("handles") or ax.get_legend_handles_labels()[0]:
        defaults = {"fontsize": 9, "frameon": False, "labelspacing": 0.3, "columnspacing": 1}
        for text in ax.legend(**defaults | options).get_texts():
            text.set_parse_math(False)
    return ax


def add_legend_below(ax: Axes) -> None:
    """Add a legend below `ax`, where it covers no data. A report extends the panel to hold it."""
    handles, labels = ax.get_legend_handles_labels()
    line_width = int(_CHARACTERS_PER_INCH * (ax.bbox.width / ax.figure.dpi + 0.5))
    labels = [textwrap.fill(label, line_width - 6, max_lines=2) for label in labels]
    column_count = max(1, line_width // (max(map(len, labels), default=0) + 6))
    anchor = offset_copy(ax.transAxes, ax.figure.figure, -0.5, -0.5)
    position = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": anchor}
    spacing = {"borderaxespad": 0, "handlelength": 1.5, "handletextpad": 0.4, "markerscale": 1.3}
    legend(ax, handles=handles, labels=labels, ncols=column_count, **position, **spacing)


def _format_power_of_ten(value: float) -> str:
    """Format `value` as 10⁻³ or 2×10⁵, in Unicode, which renders much faster than mathtext."""
    digits, power = f"{value:.3e}".split("e")
    factor = f"{float(digits):g}×".removeprefix("1×")
    return f"{factor}10{str(int(power)).translate(_SUPERSCRIPTS)}"


class _LogFormatter(Formatter):
    """Use one notation per axis: decimals if all ticks are short, or else powers of ten."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        low, high = sorted(self.axis.get_view_interval()) if self.axis else (0, math.inf)
        use_decimals = all(0.01 <= value < 10_000 for value in values if low <= value <= high)
        return [self(value) if use_decimals else _format_power_of_ten(value) for value in values]


class _RoundLogLocator(LogLocator):
    """Place ticks at powers of ten, and at round multiples of them if the range is short."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        decades = abs(math.log10(vmax / vmin))
        if decades < 0.8:
            ticks = MaxNLocator(5, integer=True).tick_values(vmin, vmax)
            return [tick for tick in ticks if tick > 0]
        multiples = (1, 2, 5) if decades < 1.8 else (1, 3) if decades < 3 else (1,)
        self.set_params(subs=multiples, numticks=9)
        return super().tick_values(vmin, vmax)


def set_log_scale(ax: Axes, which: str = "xy") -> None:
    """Make the axes named in `which` logarithmic: `x`, `y` or `xy`."""
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        axis.set_major_locator(_RoundLogLocator())
        axis.set_major_formatter(_LogFormatter())
        axis.set_minor_locator(NullLocator())
