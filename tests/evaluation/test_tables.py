import csv
from html.parser import HTMLParser
from pathlib import Path

from markdown_it import MarkdownIt

from unmurk.evaluation.methods import Method
from unmurk.evaluation.published import benchmarks, find_benchmark
from unmurk.evaluation.results import Results
from unmurk.evaluation.summary import summarise
from unmurk.evaluation.tables import Table
from unmurk.metrics.protocols import PROTOCOLS
from unmurk.metrics.scoring import Scorer


def results_of(protocol, subsets):
    results = Results.of(Scorer(protocol, {"psnr": {"type": "PSNR"}, "ssim": {"type": "SSIM"}}), "mine")
    for index, subset in enumerate(subsets):
        results.add(str(index), {"psnr": 30.0, "ssim": 0.9}, subset)
    return results


def table_of(results, benchmark):
    return summarise([Method("mine", [results])], find_benchmark(benchmark))


def test_published_rows_stand_beside_the_matching_subset():
    table = table_of(results_of("dpdd", ["indoor"] * 37 + ["outdoor"] * 39), "dpdd")
    assert [block[0][:2] for block in table.blocks[::2]] == [[s, "mine"] for s in ("all", "indoor", "outdoor")]
    assert [block[-1] for block in table.blocks[1::2]] == [
        ["all", "FreANet†", "26.36", "0.817"],
        ["indoor", "FreANet†", "29.32", "0.881"],
        ["outdoor", "FreANet†", "23.55", "0.757"],
    ]
    assert "**30.00**" in table.markdown() and table.markdown().count("**") == 2 * 6
    assert "NOT COMPARABLE" not in table.markdown()


def test_snow100k_by_folder_names_or_one_subset_at_a_time():
    by_folder = table_of(results_of("weatherdiff", ["Snow100K-L", "test-s"]), "snow100k")
    assert [block[-1][-2:] for block in by_folder.blocks[2::2]] == [["29.73", "0.9180"], ["34.86", "0.9612"]]
    alone = table_of(results_of("weatherdiff", [None]), "snow100k-m")
    assert alone.blocks[1][-1] == ["FA-Mamba†", "32.68", "0.9508"]


def test_gt_mean_and_a_partial_set_are_flagged_in_every_form():
    table = table_of(results_of("lol-gt-mean", [None] * 14), "lolv1")
    for text in (table.plain(), table.markdown(), table.latex()):
        assert "mine (GT-mean)" in text and "**" not in text and "textbf" not in text
        assert "NOT COMPARABLE" in text and "is lol, not lol-gt-mean; lolv1 has 15 images, not 14" in text


def test_every_benchmark_names_a_protocol_without_gt_mean():
    assert not any(PROTOCOLS[benchmark.protocol].gt_mean for benchmark in benchmarks().values())


def test_cells_stay_text_in_markdown():
    cell = r"a|b <i>*c*</i> [d](e) `f` &amp; \_g_"
    html = MarkdownIt().enable("table").render(Table(["name", "score"], 1, [[[cell, "1"]]]).markdown())
    texts, parser = [], HTMLParser()
    parser.handle_data = texts.append
    parser.feed(html)
    assert [text for text in texts if text.strip()] == ["name", "score", cell, "1"]


def test_cells_stay_text_in_latex():
    latex = Table(["name", "psnr ↑"], 1, [[["[a]_\\input{b} 5% & $^~#\n\nc", "∞"]]]).latex()
    row = r"{}[a]\_\textbackslash{}input\{b\} 5\% \& \$\textasciicircum{}\textasciitilde{}\# c & $\infty$ \\"
    assert row in latex.splitlines()


def test_names_stay_text_in_csv():
    results = results_of("rgb", [])
    for name in ["=1+1", "-2", '@a,"b"\nc', "café", "caf\udce9"]:
        results.add(name, {"psnr": -1.5})
    results.write_csv(Path("scores.csv"))
    with Path("scores.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == ["'=1+1", "'-2", '\'@a,"b"\nc', "café", "caf\\udce9"]
    assert rows[0]["psnr"] == "-1.5"
