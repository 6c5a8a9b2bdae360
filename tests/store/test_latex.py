import re
from dataclasses import dataclass

import pytest

import pgpu
from pgpu.store.latex import escape_latex


@dataclass(frozen=True)
class Labelled(pgpu.Model):
    tag: str = ""

    def build(self, key):
        return pgpu.Bag(30).build(key)


def parse_rows(table):
    return [re.split(r"(?<!\\)&", row) for row in re.findall(r"(.*) \\\\\n", table)]


def test_cells_match_the_summary_and_omit_alpha_without_a_power_law():
    models = [pgpu.Bag(5000), pgpu.SmallWorld(300, 4, 0.1)]
    results = pgpu.sweep(models, 4, measures="clustering", device="cpu")
    header, *rows = parse_rows(results.to_latex(["alpha", "clustering"]))
    assert [cell.strip() for cell in header] == ["model", "n", "k", r"$\alpha$", "clustering"]
    assert [row[3].strip() == "--" for row in rows] == [False, True]
    for row, expected in zip(rows, results.summary.itertuples(), strict=True):
        mean, error = map(float, row[-1].strip(" $").split(r"\pm"))
        assert mean == pytest.approx(expected.clustering_mean, abs=expected.clustering_se / 2)
        assert error == pytest.approx(expected.clustering_se, rel=0.2)


def test_user_text_stays_in_its_cell():
    tags = ["[a & b", r"50% \input{x} $y_1^2$", "two\n\nlines"]
    results = pgpu.sweep(map(Labelled, tags), 1, measures={"my_ratio": lambda net: 2.5e-7})
    table = results.to_latex()
    header, *rows = parse_rows(table)
    assert [len(row) for row in rows] == [len(header)] * 3
    assert {row[-1].strip() for row in rows} == {r"$2.5 \times 10^{-7}$"}
    assert r"50\% \textbackslash{}input\{x\} \$y\_1\^{}2\$" in table
    assert "\n{[}a" in table


def test_unicode_becomes_ascii():
    assert escape_latex("χ é 中") == r"$\chi$ \'{e} (U+4E2D)"


@pytest.mark.parametrize("columns", [["clustring"], []])
def test_unknown_column_raises(columns):
    with pytest.raises(pgpu.ParameterError, match=r"columns must .* alpha, nodes"):
        pgpu.sweep(pgpu.Bag(30), 1, measures=(), device="cpu").to_latex(columns)
