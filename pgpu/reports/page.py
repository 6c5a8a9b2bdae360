"""Render a title and a list of blocks as HTML. All text is escaped, so user input is safe.

`page.html` selects each block's markup by its class name.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jinja2

from pgpu import __version__


@dataclass(frozen=True)
class Link:
    """A link, for a table cell, a `Text` or the page's navigation."""

    text: str
    href: str


@dataclass(frozen=True)
class Badge:
    """A verdict, for a table cell or a `Text`. `tone` is good, bad or plain."""

    text: str
    tone: str = "plain"


type Inline = str | Link | Badge
type Cell = Inline | Sequence[Inline]


@dataclass(frozen=True)
class Heading:
    """A section heading. `anchor` is its HTML id."""

    text: str
    anchor: str = ""
    level: int = 2


@dataclass(frozen=True)
class Text:
    """A paragraph. The parts of a list are joined by spaces."""

    content: Inline | Sequence[Inline]


@dataclass(frozen=True)
class Table:
    """A table whose cells are text, a `Link`, a `Badge` or a list of those.

    With a `summary`, it is collapsed under that text until the reader expands it.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    summary: str = ""


@dataclass(frozen=True)
class Picture:
    """An image file. `source` is its URL relative to the page."""

    source: str
    caption: str


@dataclass(frozen=True)
class Gallery:
    """Pictures side by side, as many as fit in a row."""

    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Panel:
    """An image. `width` and `height` are its print size in CSS pixels."""

    source: str
    width: int
    height: int
    files: Sequence[Link]


@dataclass(frozen=True)
class PanelFigure:
    """A rendered `charts.Chart`: its panels, its caption and links to any combined files."""

    panels: Sequence[Panel]
    caption: str
    files: Sequence[Link]
    summary: str = ""


@dataclass(frozen=True)
class Answer:
    """The summary box at the top of a page: `lead` in bold, then the paragraphs in `details`."""

    lead: str
    details: Sequence[Text] = ()


@dataclass(frozen=True)
class Terms:
    """A definition list of words, symbols or files."""

    meanings: Mapping[str, str] | Mapping[Link, str]


@dataclass(frozen=True)
class Command:
    """A code block of shell or Python commands."""

    text: str


type Block = Heading | Text | Table | Picture | Gallery | PanelFigure | Answer | Terms | Command


@functools.cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def write_page(
    path: Path, title: str, blocks: Iterable[Block], navigation: Sequence[Link] = ()
) -> Path:
    """Write one HTML file with inline CSS to `path`, and return `path`.

    The top of the page links to every level-2 heading. `navigation` adds links to other pages, and
    replaces the text of those to a heading's anchor.
    """
    blocks, section_links = list(blocks), []
    link_texts = {link.href: link.text for link in navigation}
    for index, block in enumerate(blocks):
        if isinstance(block, Heading) and block.level == 2:
            blocks[index] = heading = replace(block, anchor=block.anchor or f"section-{index}")
            href = f"#{heading.anchor}"
            section_links.append(Link(link_texts.get(href, heading.text), href))
    navigation = [*(link for link in navigation if link not in section_links), *section_links]
    page = _load_template().render(
        title=title, blocks=blocks, navigation=navigation, version=__version__
    )
    path.write_text(page, encoding="utf-8", errors="replace")
    return path
