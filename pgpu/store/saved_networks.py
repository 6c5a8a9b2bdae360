"""Find, compare and copy the network files of `--save-networks`, for a merge."""

import filecmp
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from pgpu.runtime.files import write_atomically
from pgpu.store.definitions import BUILT_IN_MODEL_VERSION, Definition

NETWORKS_DIRECTORY = "networks"
NETWORK_FILE_PATTERN = f"{NETWORKS_DIRECTORY}/*_replicate=*.npz"


def get_networks_directory(directory: Path, model: Definition) -> Path:
    """Return where a sweep in `directory` saves `model`. Each version of user code has its own."""
    if model.version == BUILT_IN_MODEL_VERSION:
        return directory / NETWORKS_DIRECTORY
    return directory / NETWORKS_DIRECTORY / f"{model.name}_{model.version.removeprefix('code ')}"


def iter_saved_networks(directory: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the relative and full path of each file, including those of user models."""
    for pattern in NETWORK_FILE_PATTERN, NETWORK_FILE_PATTERN.replace("/", "/*/"):
        for path in sorted(directory.glob(pattern)):
            if not path.name.startswith("."):  # Skip the temporary file of a killed write.
                yield path.relative_to(directory), path


def is_same_network(first: Path, second: Path) -> bool:
    """Return whether two files contain equal arrays, regardless of their compression."""
    if filecmp.cmp(first, second, shallow=False):
        return True
    try:
        with np.load(first) as left, np.load(second) as right:
            return all(np.array_equal(left[name], right[name]) for name in left.keys() & right)
    except Exception:  # A corrupt archive raises many exception types.
        return False


def copy_networks(files: Mapping[Path, Path], directory: Path) -> None:
    """Atomically copy each of `files` that is missing from `directory`."""
    for name, source in files.items():
        if not (target := directory / name).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(target) as temporary_path:
                shutil.copyfile(source, temporary_path)
