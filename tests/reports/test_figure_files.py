import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pypdfium2
import pytest
from PIL import Image

import pgpu
from pgpu import plot
from pgpu.plot.images import render_figure
from pgpu.plot.style import add_legend_below
from pgpu.reports import figure_directory
from pgpu.reports.charts import Chart, write_page_with_charts
from pgpu.reports.figure_directory import save_figures


def read_figure_files(directory):
    return {path.name: path.read_bytes() for path in (directory / "figures").glob("[!.]*")}


def write_charts(directory, *charts):
    write_page_with_charts(
        directory / "page.html", "", charts, lambda files: save_figures(directory, files)
    )


def test_pdf_embeds_truetype_text(tmp_path):
    ax = plot.measure([1, 2], [3, 4])
    ax.set_xlabel("χ, 10⁴ and Hₙ")
    write_charts(tmp_path, Chart("a", ax.figure, ""))
    pdf = read_figure_files(tmp_path)["a.pdf"]
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert "χ, 10⁴ and Hₙ" in pypdfium2.PdfDocument(pdf)[0].get_textpage().get_text_range()


def test_each_panel_has_its_own_pdf_with_its_entire_legend(tmp_path):
    figure, axes = plot.panels(2)
    for ax, name in zip(axes, ("left", "right"), strict=True):
        for index in range(12):
            plot.measure([1, 2], [3, index], ax=ax, label=f"{name} series {index}")
        add_legend_below(ax)
    write_charts(tmp_path, Chart("a", figure, ""))
    for number, name in enumerate(("left", "right"), 1):
        pdf = read_figure_files(tmp_path)[f"a-{number}.pdf"]
        (page,) = pypdfium2.PdfDocument(pdf)
        visible_text = page.get_textpage().get_text_bounded()
        assert visible_text.count(name) == visible_text.count("series") == 12
        assert page.get_width() == pytest.approx(4.6 * 72)
        assert b"/FontFile2" in pdf


def test_savefig_embeds_truetype_fonts(tmp_path):
    plot.measure([1, 2], [3, 4]).figure.savefig(tmp_path / "a.pdf")
    assert b"/FontFile2" in (tmp_path / "a.pdf").read_bytes()
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()
    assert matplotlib.rcParams["pdf.fonttype"] == 3


def test_png_of_thin_lines_matches_matplotlib_brightness(tmp_path):
    figure = plot.network(pgpu.grow(pgpu.PlanarGrowth(2000, chi=1))).figure
    (tmp_path / "direct.png").write_bytes(render_figure(figure, "png"))
    write_charts(tmp_path, Chart("a", figure, ""))
    actual, expected = (
        np.asarray(Image.open(tmp_path / name).convert("L")).mean()
        for name in ("figures/a.png", "direct.png")
    )
    assert actual == pytest.approx(expected, abs=5)
    assert b"/Subtype /Image" not in read_figure_files(tmp_path)["a.pdf"]


def test_chart_names_are_sanitized_and_unique(tmp_path):
    figure = plot.panels(size=(1.5, 1.5))[0]
    write_charts(
        tmp_path, *(Chart(name, figure, "") for name in ("../a b", "A/b", "a-b-2", "", "x" * 300))
    )
    stems = {
        name.removesuffix(".pdf") for name in read_figure_files(tmp_path) if name.endswith(".pdf")
    }
    assert stems == {"a-b", "A-b-2", "a-b-2-2", "figure", "x" * 60}


def test_only_owned_files_are_replaced_or_removed(tmp_path):
    save_figures(tmp_path, dict.fromkeys(["stale.pdf", "edited.pdf", "kept.pdf"], b"old"))
    user_files = {"edited.pdf": b"my edit", "copy.pdf": b"old", "requested.pdf": b"mine"}
    for name, content in user_files.items():
        (tmp_path / "figures" / name).write_bytes(content)
    for content in b"new", b"newer":
        paths = save_figures(
            tmp_path, dict.fromkeys(["edited.pdf", "kept.pdf", "requested.pdf"], content)
        )
        owned = ["edited.2.pdf", "kept.pdf", "requested.2.pdf"]
        assert list(paths.values()) == [f"figures/{name}" for name in owned]
        assert read_figure_files(tmp_path) == user_files | dict.fromkeys(owned, content)


def test_interrupted_save_keeps_all_files_in_the_manifest(tmp_path, monkeypatch):
    def write_one_and_interrupt(directory, files):
        (directory / "a.pdf").write_bytes(files["a.pdf"])
        raise KeyboardInterrupt

    save_figures(tmp_path, {"a.pdf": b"1", "b.pdf": b"1"})
    with monkeypatch.context() as patch:
        patch.setattr(figure_directory, "save_files", write_one_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            save_figures(tmp_path, {"a.pdf": b"2", "b.pdf": b"2"})
    save_figures(tmp_path, {"c.pdf": b"3"})
    assert read_figure_files(tmp_path) == {"c.pdf": b"3"}


def test_file_named_figures_raises_before_any_output(tmp_path):
    (tmp_path / "figures").write_text("mine")
    with pytest.raises(pgpu.ParameterError, match="figures is not one"):
        pgpu.sweep(pgpu.Bag(50), 1, out=tmp_path)
    with pytest.raises(pgpu.ParameterError, match="figures is not one"):
        pgpu.analyze(pgpu.grow(pgpu.Bag(50)), out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["figures"]


def test_concurrent_reports_are_identical_and_restore_global_state(tmp_path):
    def run_sweep(name):
        models = [pgpu.PlanarGrowth(200, chi=chi) for chi in (0, 1)]
        pgpu.sweep(models, 2, out=tmp_path / name, measures=(), device="cpu")
        return (tmp_path / name / "report.html").read_bytes(), read_figure_files(tmp_path / name)

    before = dict(matplotlib.rcParams.copy()), sys.getswitchinterval()
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(run_sweep, "abcd")
    assert others == [first] * 3
    assert (dict(matplotlib.rcParams.copy()), sys.getswitchinterval()) == before
