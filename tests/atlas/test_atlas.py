import re
from functools import partial
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from PIL import Image
from scipy.optimize import curve_fit

import pgpu
from pgpu.atlas import contents, pictures
from pgpu.atlas.build import Atlas
from pgpu.atlas.contents import (
    AtlasContents,
    abbreviate_names,
    list_comparison_datasets,
    list_planar_models,
    list_small_world_models,
)
from pgpu.atlas.least_squares import fit_least_squares
from pgpu.atlas.parallel_rendering import render_pictures
from pgpu.models.families.names import CLASSES
from pgpu.pipeline.planning.request import ExecutionConfig

ON_CPU = ExecutionConfig(device="cpu", workers=1)
DECIMAL_PATTERN = r"\d+\.\d[1-9]?"


def assert_site_is_complete(directory):
    """Assert that links resolve, every file is linked to, and no picture is blank."""
    reached = {directory / "index.html"}
    for page in directory.rglob("*.html"):
        for url in re.findall(r'<(?:a href|img src)="(?!data:)([^"]*)"', page.read_text("utf-8")):
            parts = urlsplit(url)
            assert not parts.scheme
            assert "+" not in url
            reached.add(target := (page.parent / unquote(parts.path or page.name)).resolve())
            assert target.is_file(), url
            assert not parts.fragment or f'id="{parts.fragment}"' in target.read_text("utf-8")
    assert {path for path in directory.rglob("[!.]*") if path.is_file()} == reached
    for path in directory.rglob("*.png"):
        with Image.open(path) as image:
            assert np.asarray(image.convert("L")).std() > 5, path


def read_site_files(directory):
    paths = (path for suffix in ("png", "html", "txt") for path in directory.rglob(f"*.{suffix}"))
    return {path.relative_to(directory): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def built_atlas(tmp_path_factory):
    directory = tmp_path_factory.mktemp("atlas").resolve()
    names = ["RdE+X-3-2.2", "BagX-2-4", "SmW-2000-4-0.05", "small-world", "planar"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contents, "PLANAR_REPLICATES", 2)
        return directory, Atlas(names, directory).build(ON_CPU)


def test_grid_size_matches_densmores_report():
    datasets = AtlasContents.from_names(CLASSES).datasets
    assert len(datasets) == 1890
    assert sum(model.n == 2000 for model in datasets) == 270
    study = list_small_world_models(1)
    assert len(set(study)) == 1000
    assert all(0 < model.p <= 0.5 for model in study)
    assert study != list_small_world_models(2)


@pytest.mark.parametrize(
    "names", [["Bag"], ["RdE+X-2-2.0", "RdE+30-2-2.0"], ["TdL-25-3-2.2", "Bag", "BagX-5-5"]]
)
def test_abbreviated_names_round_trip(names):
    assert sorted(abbreviate_names(AtlasContents.from_names(names).datasets)) == sorted(names)


def test_family_page_explains_its_name_and_has_one_cell_per_number(built_atlas):
    page = (built_atlas[0] / "families/RdE+X-3-2.2.html").read_text("utf-8")
    assert "RdE+X-3-2.2 is the class RdE+ with K = 3, the least quota, and γ = 2.2" in page
    assert "<code>pgpu atlas RdE+X-3-2.2 --seed 1</code>" in page
    cells = re.findall(r"<td[^>]*>([\d.,]+)</td>", page)
    assert len(cells) == 7 * (14 + 3)  # Each table starts with N.
    assert cells[:5] == ["25", "61", "3", "1.58", "2"]


def test_planar_networks_are_compared_at_equal_size_and_mean_degree():
    for model in [*list_planar_models()[::5], *list_comparison_datasets()]:
        net = pgpu.grow(model, device="cpu")
        assert net.nodes == 2000
        assert net.degrees.mean() == pytest.approx(4, abs=0.03)


def test_site_is_complete(built_atlas):
    directory, _ = built_atlas
    assert_site_is_complete(directory)
    assert (directory / "families/RdE+X-3-2.2.html").read_text("utf-8").count("<img") == 12
    assert len(list(directory.glob("classes/Bag_*"))) == 8
    assert len(list(directory.glob("studies/*.html"))) == 4


def test_text_files_match_densmores_formats(built_atlas):
    directory, _ = built_atlas
    digest, summary = ((directory / f"{name}.txt").read_text() for name in ("digest", "summary"))
    fields = re.match(
        r"RdE\+25-3-2\.2: Random-Edges-Complete N=25 K=3 G=-2\.2\n"
        rf"Level Totals: Max/Avg/Med=(?P<L>\d/{DECIMAL_PATTERN}/\d); Nodes=25, Edges=(?P<E>\d+)\n"
        rf"Averages\[25\]: PL/DFst/BFst/Min=(?P<S>{DECIMAL_PATTERN}(/{DECIMAL_PATTERN}){{3}}); "
        rf"Path-Max/Avg/Med=(?P<P>{DECIMAL_PATTERN}/{DECIMAL_PATTERN}/{DECIMAL_PATTERN})\n"
        rf"Small World Averages\[25\]: cCoef/charPath/Diam="
        rf"(?P<C>{DECIMAL_PATTERN}/{DECIMAL_PATTERN}/\d)\n",
        digest,
    )
    assert summary.startswith("RdE+25-3-2.2 E={E} L={L} C={C} S={S} P={P}\n".format_map(fields))
    assert (digest.count("\n"), summary.count("\n")) == (60, 15)
    assert "Bag250-2-4: Barabasi-Albert N=250 K=2 N0=4\n" in digest
    assert "SmW-2000-4-0.05: SmallWorld-Detached N=2000 K=4 P=0.05\n" in digest
    assert (directory / "studies/small-world-summary.txt").read_text().count("\n") == 1000


def test_entry_is_reproducible_from_the_python_api(built_atlas):
    entry = built_atlas[1].entries[4]
    result = pgpu.search(pgpu.grow(entry.model), entry.model.key(1, 0, "search"))
    assert result.summary().items() <= entry.row.items()


def test_only_the_small_world_power_law_fails(built_atlas):
    directory, findings = built_atlas
    assert [claim.holds for claim in findings.claims] == [True] * 6 + [False]
    assert [claim.partial for claim in findings.claims] == [True] + [False] * 4 + [True] * 2
    assert "does not hold in this selection" in (directory / "index.html").read_text("utf-8")


def test_index_counts_the_small_worlds_whose_pages_have_a_power_law(tmp_path):
    findings = Atlas(["SmW+2000-2-0.5", "SmW-2000-10-0.01"], tmp_path).build(ON_CPU)
    pages = [path.read_text("utf-8") for path in tmp_path.glob("families/*.html")]
    plausible = ["a power law is plausible" in page for page in pages]
    assert findings.claims[-1].result.startswith(f"{sum(plausible)} of 2 graphs")
    assert ["gives the exponent" in page for page in pages] == plausible


def test_an_atlas_resumes_and_extends(tmp_path):
    names, single_run, resumed = (
        ["Bag50-2-2", "TdS+25-2-1.8"],
        tmp_path / "whole",
        tmp_path / "pieces",
    )
    findings = Atlas(names, single_run).build(ON_CPU)
    assert {claim.verdict for claim in findings.claims} == {"not tested"}

    def interrupt(unit, done, total):
        if done == 3:
            raise KeyboardInterrupt

    Atlas(names[1:], resumed).build(ON_CPU)
    with pytest.raises(KeyboardInterrupt):
        Atlas(names[:1], resumed).build(ON_CPU, interrupt)
    totals = []
    Atlas(names[:1], resumed).build(ON_CPU, lambda unit, done, total: totals.append(total))
    Atlas(names[:1], resumed).build(ON_CPU, lambda *_: pytest.fail("drawn again"))
    assert set(totals) == {2}
    assert read_site_files(resumed) == read_site_files(single_run)
    assert_site_is_complete(resumed.resolve())


def test_worker_processes_render_identical_pictures():
    renderers = [partial(pictures.render_network, pgpu.Bag(30), key, key % 2) for key in range(10)]
    renderers += [
        partial(pictures.render_level_histogram, np.arange(1, size)) for size in (4, 90, 5)
    ]
    assert list(render_pictures(renderers, 2, pictures_per_process=1)) == [
        render() for render in renderers
    ]


def test_the_fit_is_unweighted_least_squares_from_the_mode():
    counts = np.array([0, 2, 400, 190, 80, 0, 41, 22, 30])
    degrees = np.array([2, 3, 4, 6, 7, 8])
    (a, g), _ = curve_fit(lambda k, a, g: a * k**-g, degrees, counts[degrees], [1000, 2])
    squares = ((a * degrees**-g - counts[degrees]) ** 2).sum()
    expected = (2, a * 2**-g, g, squares, (squares / 4) ** 0.5)
    assert fit_least_squares(counts) == pytest.approx(expected, rel=1e-4)
    assert fit_least_squares(np.array([0, 1, 9, 3])) is None


def test_the_command_prints_the_summary(run_pgpu, tmp_path):
    process = run_pgpu("atlas", "RdE+25-3-2.2", "--device", "cpu")
    assert process.returncode == 0, process.stderr
    assert (tmp_path / "pgpu-atlas/summary.txt").read_text() in process.stdout


@pytest.mark.parametrize(
    ("name", "rule"), [("RdE", "a class"), ("SmW+X-3-0.1", "even"), ("TdL-X-30-2.0", "K < N")]
)
def test_invalid_name_raises_before_any_file_is_written(name, rule, tmp_path):
    with pytest.raises(pgpu.PgpuError, match=rule):
        Atlas(["Bag", name], tmp_path / "atlas")
    assert not any(tmp_path.iterdir())


def test_user_index_file_is_not_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(pgpu.PgpuError, match=r"index\.html"):
        Atlas(["Bag25-2-2"], tmp_path).build(ON_CPU)
    assert (tmp_path / "index.html").read_text() == "mine"
