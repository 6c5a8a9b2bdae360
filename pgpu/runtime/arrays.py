"""Type aliases for arrays, and read-only views."""

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.integer]
type Floats = NDArray[np.floating]


def as_read_only[T: np.ndarray](array: T) -> T:
    """Return a read-only view of `array`.

    Numba compiles separate specializations for writable and read-only arrays. A network's arrays
    are read-only, so passing other arrays through this function avoids a second compilation.
    """
    view = array.view()
    view.flags.writeable = False
    return view
