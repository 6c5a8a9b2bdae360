"""Plotting functions. Each draws on the Matplotlib axes `ax`, or on new axes, and returns them.

None uses pyplot or modifies `rcParams`. Extra keywords are passed to Matplotlib.
In a notebook, newly created axes are displayed as an image.
"""

from pgpu.plot.charts import angles, cumulative_degrees, max_degree_references, measure
from pgpu.plot.curves import betweenness, by_degree, cores, curve, lengths, robustness
from pgpu.plot.drawing import network
from pgpu.plot.scaling import alpha_by_xmin, collapse
from pgpu.plot.style import graded, legend, panels, series

__all__ = [
    "alpha_by_xmin",
    "angles",
    "betweenness",
    "by_degree",
    "collapse",
    "cores",
    "cumulative_degrees",
    "curve",
    "graded",
    "legend",
    "lengths",
    "max_degree_references",
    "measure",
    "network",
    "panels",
    "robustness",
    "series",
]
