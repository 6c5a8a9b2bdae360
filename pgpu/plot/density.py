"""Shade each pixel by the edge length inside it, for networks too dense to draw as lines."""

import math

import numpy as np

from pgpu.runtime.arrays import Floats
from pgpu.runtime.jit import compiled_in_place

_LONG_SIDE_PIXELS = 1400


def compute_density_image(segments: Floats, aspect: float) -> Floats:
    """Rasterize `segments` in the unit square to values in [0, 1). `aspect` is height / width."""
    shape = np.ceil(_LONG_SIDE_PIXELS * np.array([aspect, 1]) / max(aspect, 1)).astype(int)
    image = np.zeros(shape, np.float32)
    _accumulate_lengths(image, np.ascontiguousarray(segments))
    median_length = np.median(image[image > 0]) if image.any() else 1
    return image / (image + 2 * median_length)


@compiled_in_place
def _accumulate_lengths(image: Floats, segments: Floats) -> None:
    rows, columns = image.shape
    for i in range(len(segments)):
        x, y = segments[i, 0, 0] * columns, segments[i, 0, 1] * rows
        dx, dy = segments[i, 1, 0] * columns - x, segments[i, 1, 1] * rows - y
        steps = int(max(abs(dx), abs(dy))) + 1
        dx, dy = dx / steps, dy / steps
        length = math.hypot(dx, dy)
        for step in range(steps):
            row, column = int(y + (step + 0.5) * dy), int(x + (step + 0.5) * dx)
            image[np.uint64(min(row, rows - 1)), np.uint64(min(column, columns - 1))] += length
