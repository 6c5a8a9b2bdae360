"""Collect the files of the static site, then write them with the pictures before the pages."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from pgpu.atlas.descriptions import format_atlas_command
from pgpu.atlas.parallel_rendering import Renderer, render_pictures
from pgpu.reports.charts import Chart, write_page_with_charts
from pgpu.reports.common_blocks import build_command_section
from pgpu.reports.figure_directory import save_files
from pgpu.reports.page import Block, Link, Picture
from pgpu.runtime.files import write_atomically

CHART_DIRECTORY = "pictures/studies"
# A progress callback, given the unit being counted, the completed count and the total.
type PictureProgress = Callable[[str, int, int], object]


def make_link(text: str, path: str, from_index: bool = False) -> Link:
    """Return a link to `path` in the site. Every page but the index is one directory deep."""
    return Link(text, ("" if from_index else "../") + quote(path))


class StaticSite:
    """The files of an atlas, by path relative to its output directory."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.renderers: dict[str, Renderer] = {}
        self._texts: dict[str, Sequence[str]] = {}
        self._pages: dict[str, tuple[str, Sequence[Block | Chart], Sequence[Link]]] = {}

    def add_picture(self, path: str, caption: str, renderer: Renderer) -> Picture:
        """Register a picture. `renderer` runs only if `path` is missing, maybe in a subprocess."""
        self.renderers[path] = renderer
        return Picture(make_link("", path).href, caption)

    def add_text_file(self, path: str, lines: Sequence[str]) -> None:
        self._texts[path] = lines

    def add_page(
        self,
        path: str,
        title: str,
        blocks: Sequence[Block | Chart],
        names: Iterable[str],
        *navigation: Link,
    ) -> None:
        """Register a page. `names` are the arguments with which `pgpu atlas` rebuilds it."""
        home = [make_link("Atlas", "index.html")] if "/" in path else []
        command_section = build_command_section(format_atlas_command(names, self.seed))
        self._pages[path] = title, [*blocks, *command_section], [*home, *navigation]

    def write(self, directory: Path, workers: int, progress: PictureProgress) -> None:
        """Write the site. Writes are atomic, so an existing picture is complete and is skipped."""
        parents = {Path(path).parent for path in (*self.renderers, *self._texts, *self._pages)}
        for parent in (*parents, Path(CHART_DIRECTORY)):
            (directory / parent).mkdir(parents=True, exist_ok=True)
        for path, lines in self._texts.items():
            with write_atomically(directory / path) as temporary_path:
                temporary_path.write_bytes("".join(f"{line}\n" for line in lines).encode())
        missing = [path for path in self.renderers if not (directory / path).exists()]
        images = render_pictures([self.renderers[path] for path in missing], workers)
        with contextlib.closing(images):
            for completed, (path, image) in enumerate(zip(missing, images, strict=True), 1):
                with write_atomically(directory / path) as temporary_path:
                    temporary_path.write_bytes(image)
                progress("pictures", completed, len(missing))

        def save_charts(files: Mapping[str, bytes]) -> dict[str, str]:
            names = save_files(directory / CHART_DIRECTORY, files)
            return {name: f"../{CHART_DIRECTORY}/{name}" for name in names}

        for path, (title, blocks, navigation) in self._pages.items():
            write_page_with_charts(directory / path, title, blocks, save_charts, navigation)
