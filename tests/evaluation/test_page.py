"""The page of `unmurk compare`, used in a browser."""

import io
from pathlib import Path

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import expect

from unmurk.cli import main
from unmurk.evaluation.report import scores
from unmurk.images import read_rgb

NAMES = ["1", "2", "10", "100", *(f"x{index}" for index in range(8))]


@pytest.fixture
def report(write_set, open_page):
    """Ours is 6 dB ahead, but for the image 10, where it is 6 dB behind."""

    def make(*words, size=(40, 56), first="ours"):
        write_set("clean", NAMES, size)
        write_set("ours", dict.fromkeys(NAMES, 8) | {"10": 32}, size)
        write_set("theirs", dict.fromkeys(NAMES, 16), size)
        assert main(["compare", f"{first}=ours", "theirs", "--clean", "clean", "--html", "a b.html", *words]) == 0
        return open_page(Path("a b.html").resolve().as_uri())

    return make


def names_in(page):
    return page.locator("#list tbody button").all_inner_texts()


def pixels_of(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB")).astype(int)


def holds(screen, part):
    windows = np.lib.stride_tricks.sliding_window_view(screen, part.shape)
    return (windows == part).all((3, 4, 5)).any()


def test_the_list_sorts_searches_and_finds_where_the_ranking_flips(report):
    page = report()
    assert names_in(page) == NAMES
    page.get_by_role("button", name="Lead").click()
    assert page.locator("#list tbody tr").first.inner_text().split() == ["10", "18.03", "24.05", "-6.02"]
    page.get_by_role("searchbox").fill("X7")
    assert names_in(page) == ["x7"]
    page.get_by_role("button", name="x7").click()
    expect(page.locator("#shown")).to_have_text("x7")
    assert [text.split()[0] for text in page.locator("#panes figcaption").all_inner_texts()] == [
        "ours",
        "theirs",
        "Target",
    ]


@pytest.mark.parametrize("embedded", [True, False])
def test_true_pixels_and_errors_on_one_scale(report, monkeypatch, embedded):
    if not embedded:
        monkeypatch.setattr(scores, "EMBEDDED_BYTES", 0)
    page = report()
    assert Path("a b_pictures").exists() != embedded
    page.click("#true")
    page.click("#in")
    for index, folder in enumerate(["ours", "theirs", "clean"]):
        part = read_rgb(Path(folder, "1.png"))[:3, :3].repeat(2, 0).repeat(2, 1)
        assert holds(pixels_of(page.locator(".pane").nth(index)), part)
    page.select_option("#layer", "error")
    page.select_option("#limit", "32")
    for index, error in enumerate([8, 16]):
        screen = pixels_of(page.locator(".pane").nth(index))
        middle = screen[len(screen) // 2, screen.shape[1] // 2]
        assert middle == pytest.approx(colormaps["inferno"](error / 32, bytes=True)[:3], abs=5)


def test_all_pictures_move_together(report):
    page = report()
    page.locator(".pane").first.dblclick(position={"x": 150, "y": 120})

    def places():
        return page.locator(".pane img").evaluate_all("all => all.map(each => each.style.cssText)")

    before = places()
    page.keyboard.press("ArrowRight")
    assert len(set(places())) == 1 and places() != before


def test_a_phone_shows_the_scores_and_a_whole_portrait(report):
    page = report("--metrics", "psnr", "ssim", "mae", size=(200, 60), first="a method with a rather long name" * 2)
    page.set_viewport_size({"width": 390, "height": 800})
    page.click("#fit")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(
        box["x"] + box["width"] <= 390 for box in (cell.bounding_box() for cell in page.locator(".means td").all())
    )
    box = page.locator(".pane img").first.bounding_box()
    assert box["height"] <= 400 and box["height"] / box["width"] == pytest.approx(200 / 60, rel=0.01)


def test_gt_mean_is_named_at_the_picture_and_names_stay_text(report):
    odd = "</script><marquee>{{ 7 }}&amp;"
    page = report("--protocol", "lol-gt-mean", first=odd)
    expect(page.locator("#panes figcaption").first).to_contain_text(f"{odd} brightness set from the target")
    expect(page.locator("marquee")).to_have_count(0)
