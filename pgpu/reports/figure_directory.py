"""Manage a report's `figures` directory, which may also contain user files.

pgpu owns a file only while its name and SHA-256 digest match an entry in the directory's manifest.
Owned files are replaced, or deleted when the report drops them. Other files, including edited
figures, are never modified: a new figure whose name collides with one gets a numeric suffix.
"""

import hashlib
import itertools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pgpu.runtime.files import validate_writable_directory, write_atomically

FIGURE_DIRECTORY = "figures"
_MANIFEST_NAME = ".pgpu-figures"


def _format_manifest_entry(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _write_manifest(directory: Path, entries: Iterable[str]) -> None:
    with write_atomically(directory / _MANIFEST_NAME) as temporary_path:
        temporary_path.write_text("".join(f"{entry}\n" for entry in sorted(entries)), "utf-8")


def _find_owned_files(directory: Path) -> dict[str, str]:
    """Return the manifest entry, by name, of each file whose content still matches it."""
    manifest = directory / _MANIFEST_NAME
    entries = set(manifest.read_text("utf-8", "replace").splitlines() if manifest.is_file() else ())
    names = {entry.partition("  ")[2] for entry in entries}
    files = (
        p for p in directory.iterdir() if p.name in names and p.is_file() and not p.is_symlink()
    )
    actual = {path.name: _format_manifest_entry(path.name, path.read_bytes()) for path in files}
    return {name: entry for name, entry in actual.items() if entry in entries}


def validate_figure_directory(output_directory: Path) -> None:
    """Raise unless `output_directory/figures` is writable. Call this before computing."""
    validate_writable_directory(output_directory / FIGURE_DIRECTORY)


def save_figures(output_directory: Path, files: Mapping[str, bytes]) -> dict[str, str]:
    """Replace the owned figures with `files`. Return each path relative to `output_directory`."""
    if not files and not (output_directory / FIGURE_DIRECTORY / _MANIFEST_NAME).exists():
        return {}
    validate_figure_directory(output_directory)
    (directory := output_directory / FIGURE_DIRECTORY).mkdir(exist_ok=True)
    old, new, paths = _find_owned_files(directory), dict[str, bytes](), {}
    for requested_name, content in files.items():
        stem, suffix = Path(requested_name).stem, Path(requested_name).suffix
        numbered = (f"{stem}.{number}{suffix}" for number in itertools.count(2))
        names = itertools.chain([requested_name], numbered)
        name = next(name for name in names if name in old or not os.path.lexists(directory / name))
        new[name], paths[requested_name] = content, f"{FIGURE_DIRECTORY}/{name}"
    entries = {name: _format_manifest_entry(name, content) for name, content in new.items()}
    # List old and new entries first, so that an interruption at any step leaves all files owned.
    _write_manifest(directory, {*old.values(), *entries.values()})
    for name in old.keys() - new.keys():
        (directory / name).unlink()
    save_files(directory, {name: new[name] for name in new if old.get(name) != entries[name]})
    return paths


def save_files(directory: Path, files: Mapping[str, bytes]) -> dict[str, str]:
    """Write `files` to `directory`. pgpu must own the names, as it does a run's output patterns."""
    for name, content in files.items():
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_bytes(content)
    return {name: name for name in files}
