import csv
import json
import re
import shutil
import subprocess
from math import log10
from pathlib import Path
from statistics import mean, stdev

import numpy as np
import pytest
from PIL import Image

from unmurk.cli import main
from unmurk.evaluation.figures import FRAME
from unmurk.images import read_rgb, write_image


def psnr(offset):
    return 20 * log10(255 / offset)


@pytest.fixture
def folders(write_set):
    write_set("clean", ["a", "b"], (120, 260))
    for offset in (1, 2, 4, 8):
        write_set(f"m{offset}", {"a": offset, "b": offset}, (120, 260))


def compare(*words):
    return main(["compare", *words, "--clean", "clean"])


def test_seeds_become_a_mean_and_a_spread_and_the_best_is_bold(folders):
    words = "--markdown", "t.md", "--json", "t.json", "--csv", "t.csv", "--weights", "m8=dehaze"
    assert compare("m8", "ours=m1", "ours=m2", "ours=m4", *words) == 0
    seeds = [psnr(offset) for offset in (1, 2, 4)]
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in Path("t.md").read_text("utf-8").splitlines()[2:4]
    ]
    assert rows[0][:2] == ["m8", f"{psnr(8):.2f}"] and float(rows[0][3]) > 0.1
    assert rows[1][:2] == ["ours", f"**{mean(seeds):.2f} ± {stdev(seeds):.2f}**"] and rows[1][3] == "–"
    first, second = json.loads(Path("t.json").read_text())["methods"]
    assert second["spread"]["psnr"] == pytest.approx(stdev(seeds), abs=1e-4) and len(second["runs"]) == 3
    assert second["comparison"]["difference"]["psnr"]["mean"] == pytest.approx(psnr(2) - psnr(8), abs=1e-4)
    assert first["cost"]["parameters"] > 1e5
    row = next(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert [float(row["m8 psnr"]), float(row["ours psnr"])] == pytest.approx([psnr(8), psnr(2)], abs=1e-4)


def test_evaluate_keeps_both_methods_scores(folders, evaluate):
    saved = evaluate("m1", "clean", "--against", "m2", "--csv", "t.csv")
    assert saved["comparison"]["results"]["images"][0]["psnr"] == pytest.approx(psnr(2), abs=1e-4)
    assert float(next(csv.DictReader(Path("t.csv").read_text().splitlines()))["m2 psnr"]) == pytest.approx(psnr(2))


def test_a_folder_is_scored_as_a_results_file_was(folders, evaluate, capsys):
    evaluate("m1", "clean", "--protocol", "dpdd")
    capsys.readouterr()
    assert compare("m2", "scores.json") == 0
    assert re.search(r"MAE.*Protocol dpdd", capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize("name", ["α-net", "Dé_jà & 50% Ωμ ą 网 [x] " * 2])
def test_latex_compiles_and_fits_two_columns(folders, name):
    pdflatex = shutil.which("pdflatex") or pytest.skip("needs pdflatex")
    assert compare(f"{name}=m1", f"{name}=m2", "m4", "--benchmark", "dpdd", "--latex", "t.tex") == 0
    Path("paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}Text\input{t}\end{document}"
    )
    done = subprocess.run([pdflatex, "-interaction=nonstopmode", "paper"], capture_output=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


def test_a_figure_holds_true_pixels(folders):
    assert compare("m1", "m8", "--figure", "f.png", "--images", "b.png@200,80") == 0
    figure = np.asarray(Image.open("f.png").convert("RGB"))

    def holds(part):
        return (np.lib.stride_tricks.sliding_window_view(figure, part.shape) == part).all((3, 4, 5)).any()

    for folder in ("m1", "m8", "clean"):
        picture = read_rgb(Path(folder, "b.png"))
        assert holds(picture[:3, -3:]) and holds(picture[80:82, 200:202].repeat(4, 0).repeat(4, 1))
    assert compare("m1", "m8", "--figure", "f.PDF", "--plot", "p.pdf", "--weights", "m1=dehaze") == 0
    assert b"DCTDecode" not in Path("f.PDF").read_bytes() and Path("p.pdf").exists()


def test_the_inset_goes_where_the_methods_differ(folders):
    for name in "ab":
        picture = read_rgb(Path("m8", f"{name}.png")).copy()
        picture[90:110, 20:60] = 100
        write_image(Path("m8", f"{name}.png"), picture)
    assert compare("m1", "m8", "--figure", "f.png", "--images", "a") == 0
    first_column = np.asarray(Image.open("f.png").convert("RGB"))[:, :260]
    top = np.flatnonzero((first_column[:, 0] == read_rgb(Path("m1/a.png"))[0, 0]).all(1))[0]
    rows, columns = (first_column[top : top + 120] == FRAME).all(2).nonzero()
    assert rows.min() < 92 < 108 < rows.max() and columns.min() < 22 < 58 < columns.max()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["x=m1", "x=./m1"], "cannot count as two seeds"),
        (["m1", "m1"], "given twice"),
        (["m1", "m3"], "m3 does not exist"),
        (["m1", "--figure", "f.jpg"], "must end in .pdf or .png"),
        (["m1", "--figure", "f.png", "--images", "c"], "no image 'c'"),
        (["m1", "--figure", "f.png", "--images", "a@999,0"], "outside its picture"),
        (["m1", "--plot", "f.png"], "needs to know the nets"),
        (["m1", "--weights", "m2=dehaze"], "write METHOD=WEIGHTS"),
    ],
)
def test_bad_input(folders, capsys, words, message):
    assert compare(*words) == 1
    assert message in capsys.readouterr().err and not list(Path().glob("f.*"))
