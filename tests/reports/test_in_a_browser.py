"""Open every kind of page as a local file in Chromium, at wide and narrow viewports."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from matplotlib.text import Text
from playwright.sync_api import sync_playwright

import pgpu
from pgpu.atlas import contents
from pgpu.atlas.build import Atlas
from pgpu.measures import MEASURES
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.reports import charts
from pgpu.reproduce.run import Reproduction

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER = os.environ.get("PGPU_TEST_BROWSER") or next(
    filter(None, map(shutil.which, BROWSER_NAMES)), None
)
OFFLINE_FLAGS = (
    "--disable-background-networking --disable-component-update --disable-quic --disable-gpu"
)
LAYOUT_SCRIPT = """() => {
    const all = (query) => [...document.querySelectorAll(query)];
    all("details").forEach((element) => element.open = true);
    const box = (element) => element.getBoundingClientRect();
    const isClipped = (element) => box(element).right > document.documentElement.clientWidth;
    const hasScrollShadow = (e) => getComputedStyle(e).backgroundAttachment.includes("local");
    return {
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        clipped: all("img, pre, .table").filter(isClipped).map((e) => e.outerHTML.slice(0, 60)),
        scrolling: all(".table").filter((table) => table.scrollWidth > table.clientWidth)
            .map(hasScrollShadow),
        unlinked: all("h2").filter((h) => !document.querySelector(`nav a[href="#${h.id}"]`)).length,
        broken: all("img").filter((image) => !image.naturalWidth || !image.alt).length,
        // CSS pixels per figure inch. Panels are rendered at 192 dpi, and atlas pictures at 144.
        scales: all("img").map((image) =>
            box(image).width / image.naturalWidth * (image.closest(".panels") ? 192 : 144)),
        answer: box(document.querySelector(".answer strong")).bottom,
        command: all("pre").map((element) => element.innerText),
        links: all("a").map((a) => a.href),
        images: all("img").map((image) => image.src).filter((src) => !src.startsWith("data:")),
        figures: all(".panel").map((f) => [...f.querySelectorAll("a")].map((a) => a.text)),
    };
}"""

pytestmark = pytest.mark.skipif(
    not BROWSER, reason="no Chromium or Chrome is on PATH, and PGPU_TEST_BROWSER names none"
)


@pytest.fixture(scope="module")
def generated_reports(tmp_path_factory):
    """Return a directory of every kind of report, and the font sizes used in their figures."""
    directory, cpu = tmp_path_factory.mktemp("pages #1 é").resolve(), ExecutionConfig(device="cpu")
    font_sizes, render = set(), charts._render_pdfs

    def record_font_sizes(figure, *args, **kwargs):
        font_sizes.update(text.get_fontsize() for text in figure.findobj(Text) if text.get_text())
        return render(figure, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(charts, "_render_pdfs", record_font_sizes)
        patch.setattr(contents, "PLANAR_REPLICATES", 2)
        models = [pgpu.PlanarGrowth(n, 2, chi) for n in (200, 400, 800) for chi in (0, 0.5)]
        pgpu.sweep(models, 3, out=directory / "sweep", measures=list(MEASURES), device="cpu")
        others = [model(n) for model in (pgpu.Bag, pgpu.Apollonian) for n in (100, 200, 400)]
        pgpu.sweep(others, 2, out=directory / "comparison", measures="clustering", device="cpu")
        pgpu.write(pgpu.grow(models[1]), file := directory.parent / "my net.npz")
        pgpu.analyze(file, compare=True, replicates=4, out=directory / "analysis", device="cpu")
        pgpu.fit_models(file, ["delaunay", "waxman"], out=directory / "fit", device="cpu")
        Reproduction("fig2,table1,fig4", quick=True).run(directory / "reproduction", execution=cpu)
        Atlas(["Bag25-2-2", "RdE+50-2-2.0", "planar"], directory / "atlas").build(cpu)
    return directory, font_sizes


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=BROWSER, args=OFFLINE_FLAGS.split()
        ).new_page()


@pytest.mark.parametrize("width", [390, 700, 1400])
@pytest.mark.parametrize(
    "kind", ["sweep", "comparison", "analysis", "fit", "reproduction", "atlas"]
)
def test_pages_are_legible_and_link_to_every_file(generated_reports, tab, kind, width):
    directory, reached = generated_reports[0] / kind, set()
    tab.set_viewport_size({"width": width, "height": 800})
    for page in directory.rglob("*.html"):
        tab.goto(page.as_uri())
        layout = tab.evaluate(LAYOUT_SCRIPT)
        assert (layout["overflow"], layout["clipped"], layout["broken"]) == (0, [], 0), page
        assert not layout["unlinked"], page
        assert all(layout["scrolling"]), page
        if width >= 700:
            assert kind == "comparison" or not layout["scrolling"], page
            min_font_size = min(generated_reports[1])
            assert all(scale * min_font_size / 72 >= 10.5 for scale in layout["scales"]), page
        assert layout["answer"] < (400 if width >= 700 else 800), page
        assert {text.split()[0] for text in layout["command"]} == {"pgpu"}, page
        assert all(links == ["PDF", "PNG"] for links in layout["figures"]), page
        for url in map(urlsplit, layout["links"] + layout["images"]):
            assert url.scheme == "file"
            reached.add(target := Path(url2pathname(url.path)))
            assert not url.fragment or f'id="{url.fragment}"' in target.read_text("utf-8")
    files = {path for path in directory.rglob("[!.]*") if path.is_file()}
    assert reached | {directory / ("index.html" if kind == "atlas" else "report.html")} == files


def test_report_images_load_without_other_files(generated_reports, tab, tmp_path):
    shutil.copy(generated_reports[0] / "sweep/report.html", tmp_path)
    tab.goto((tmp_path / "report.html").as_uri())
    layout = tab.evaluate(LAYOUT_SCRIPT)
    assert layout["scales"]
    assert not layout["broken"]
