"""The page, used in a browser."""

import io
import os
import re
import signal
import time
from zipfile import ZipFile

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect
from skimage import data

from unmurk.images import read_photo, write_image

DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  const target = document.querySelector("#comparison:not([hidden]) input") ?? document.querySelector("main");
  const send = type => target.dispatchEvent(new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true }));
  return [send("dragover"), send("drop")];
}"""


def drop(page, *files):
    left_to_the_browser = page.evaluate(DROP, [[file.name, list(file.read_bytes())] for file in files])
    assert left_to_the_browser == [False, False]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def download(page, name="Download"):
    with page.expect_download() as waiting:
        button(page, name).click()
    return waiting.value.suggested_filename, waiting.value.path()


def level_of(file):
    return Image.open(file).getpixel((0, 0))[0]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def start_slow_job(page, server, file):
    """Returns the process that is busy with it."""
    for note in server.folder.glob("busy-*"):
        note.unlink()
    page.check("[value=slow]")
    drop(page, file)
    expect(page.locator("#stage")).to_contain_text("Restoring")
    wait_until(lambda: any(server.folder.glob("busy-*")))
    return psutil.Process(int(next(server.folder.glob("busy-*")).name.removeprefix("busy-")))


def kept(server):
    return list(server.folder.glob("unmurk-serve-*/*/*"))


def test_a_chosen_photo_keeps_its_format_and_depth(open_page, server, photo):
    page = open_page(server.address)
    page.set_input_files("#files", photo("déjà <b>vu.tif", 1000, np.uint16))
    name, file = download(page)
    assert re.fullmatch(r"déjà .b.vu\.invert\.tif", name)
    assert read_photo(file).pixels[0, 0, 0] == 64535
    expect(page.locator("#photos button")).to_have_text("déjà <b>vu.tif")
    shown = np.asarray(Image.open(io.BytesIO(page.locator("#before").screenshot())))
    assert (shown[60, 20, 0], shown[60, 140, 0]) == (4, 251)


def test_five_photos_give_five_results_and_one_download(open_page, server, photo):
    page = open_page(server.address)
    drop(page, *(photo(f"{level}.png", level) for level in range(4)), photo("other/0.png", 9))
    archive = ZipFile(download(page, "Download all")[1])
    levels = {name: level_of(archive.open(name)) for name in archive.namelist()}
    assert levels == {f"{level}.invert.png": 255 - level for level in range(4)} | {"5/0.invert.png": 246}
    button(page, "3.png").click()
    assert level_of(download(page)[1]) == 252


def test_a_drop_over_a_result_or_an_error_is_restored_and_the_error_goes(open_page, server, photo, tmp_path):
    page = open_page(server.address)
    drop(page, photo("first.png", 1))
    expect(page.locator("#after")).to_be_visible()
    drop(page, photo("second.png", 2))
    assert level_of(download(page)[1]) == 253
    (tmp_path / "cut.png").write_bytes(b"no image")
    drop(page, tmp_path / "cut.png")
    expect(page.locator("main")).to_contain_text("Cannot read cut.png")
    expect(button(page, "Download")).to_be_disabled()
    drop(page, photo("third.png", 3))
    assert level_of(download(page)[1]) == 252
    expect(page.locator("main")).not_to_contain_text("Cannot")


def test_the_slider_takes_the_keyboard_and_resets(open_page, server, photo):
    page = open_page(server.address)
    drop(page, photo())
    expect(button(page, "Restore again")).to_be_visible()
    button(page, "a.png").focus()
    for key in ("Tab", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#after")).to_have_css("clip-path", "inset(0px 0px 0px 46%)")
    expect(page.locator("figcaption")).to_have_text(re.compile("Before.*After"))
    drop(page, photo("b.png"))
    expect(page.locator("#after")).to_be_visible()
    expect(page.locator("#slider")).to_have_value("50")


def test_no_download_until_the_current_result_exists(open_page, server, photo):
    first, second = open_page(server.address), open_page(server.address)
    drop(first, photo())
    expect(button(first, "Download")).to_be_enabled()
    start_slow_job(second, server, photo())
    first.check("[value=black]")
    expect(first.locator("#stage")).to_contain_text("Waiting for another photo")
    expect(button(first, "Download")).to_be_disabled()
    expect(first.locator("#after")).to_be_hidden()
    button(second, "Cancel").click()
    name, file = download(first)
    assert (name, level_of(file)) == ("a.black.png", 0)


@pytest.mark.parametrize("action", ["Cancel", "Clear", "reload", "another"])
def test_a_slow_job_shows_progress_and_stops(open_page, server, photo, action):
    page = open_page(server.address)
    process = start_slow_job(page, server, photo())
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator("#stage")).to_have_text(re.compile(r"Restoring, [1-9]\d* s"))
    if action == "reload":
        page.reload()
    elif action == "another":
        drop(page, photo("b.png"))
    else:
        button(page, action).click()
    wait_until(lambda: not process.is_running())
    expect(page.locator("#after")).to_be_hidden()


def test_auto_comes_first_says_what_it_chose_and_has_a_strength(open_page, serve, tmp_path):
    write_image(tmp_path / "dark.png", data.coffee()[::2, ::2] // 9)
    with serve(models=()) as server:
        page = open_page(server.address)
        expect(page.locator("[value=auto]")).to_be_checked()
        assert all(page.locator("fieldset small").all_inner_texts())
        drop(page, tmp_path / "dark.png")
        expect(page.locator("#photos")).to_contain_text("auto chose lowlight")
        full = read_photo(download(page)[1]).pixels.mean()
        page.get_by_label("Strength").first.fill("50")
        name, file = download(page)
    dark = read_photo(tmp_path / "dark.png").pixels.mean()
    assert name == "dark.auto-50.png" and full > 3 * dark
    assert read_photo(file).pixels.mean() == pytest.approx((dark + full) / 2, abs=1)


def test_an_expired_result_is_deleted_and_the_page_says_so(open_page, serve, photo):
    with serve("--keep", "0.03") as server:
        page = open_page(server.address)
        drop(page, photo())
        expect(button(page, "Download")).to_be_enabled()
        wait_until(lambda: not kept(server))
        button(page, "Download").click()
        expect(page.get_by_role("alert")).to_contain_text("have been deleted")


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGHUP", "SIGKILL"])
def test_an_ending_during_a_job_leaves_nothing(open_page, serve, photo, ending):
    with serve() as server:
        page = open_page(server.address)
        worker = start_slow_job(page, server, photo())
        assert kept(server)
        # A terminal signals the whole group.
        (os.kill if ending == "SIGKILL" else os.killpg)(server.process.pid, getattr(signal, ending))
        errors = server.process.communicate(timeout=120)[1]
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    if ending == "SIGKILL":
        with serve(folder=server.folder):
            assert not kept(server)
    else:
        assert server.process.returncode == 0 and "Traceback" not in errors
        assert not list(server.folder.glob("unmurk-serve-*"))
