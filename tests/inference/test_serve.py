import signal
import socket
import subprocess
import sys
from os import environ
from urllib.parse import urlsplit

import httpx
import numpy as np
import psutil
import pytest

import unmurk
from unmurk import UnmurkError
from unmurk.cli import main
from unmurk.images import read_photo, write_image
from unmurk.weights import Weights, save_weights, shipped_names


@pytest.fixture
def web(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    from unmurk.inference import web

    return web


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def test_upload_pick_a_model_and_download(web, tmp_path, make_weights, noise, monkeypatch, free_port):
    from gradio_client import Client, handle_file

    monkeypatch.setattr(web, "MAX_MEGABYTES", 1)
    monkeypatch.setattr(web, "MAX_MEGAPIXELS", 1)
    page = web.build_page({"dark": unmurk.load(make_weights(white=0.0)), "invert": unmurk.load(make_weights())})
    address = web.launch(page, "127.0.0.1", free_port)
    try:
        client = Client(
            address, download_files=tmp_path, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 300}
        )

        def restore(name):
            return client.predict(handle_file(tmp_path / name), "invert", api_name="/restore")

        write_image(tmp_path / "deep.tif", pixels := noise(20, 30, 3, dtype=np.uint16))
        (before, after), download = restore("deep.tif")
        assert download["value"].endswith("deep.restored.tif")
        np.testing.assert_array_equal(read_photo(download["value"]).pixels, ~pixels, strict=True)
        np.testing.assert_allclose(read_photo(before).pixels, pixels / 257, atol=0.5)
        np.testing.assert_allclose(read_photo(after).pixels, ~pixels / 257, atol=0.5)

        (tmp_path / "cut.png").write_bytes(b"no image")
        with pytest.raises(Exception, match=r"Cannot read cut\.png"):
            restore("cut.png")
        write_image(tmp_path / "wide.png", np.zeros((1000, 1001), np.uint8))
        with pytest.raises(Exception, match="more than 1 megapixels"):
            restore("wide.png")
        too_big = httpx.post(f"{address}gradio_api/upload", files={"files": ("a.png", bytes(2 * 10**6))}, timeout=300)
        assert too_big.status_code == 413
    finally:
        page.close(verbose=False)


def test_a_port_in_use(web):
    with socket.create_server(("127.0.0.1", 0)) as holder, pytest.raises(UnmurkError, match="in use"):
        web.launch(web.build_page({"none": None}), "127.0.0.1", holder.getsockname()[1])


def test_the_command_listens_on_loopback_without_telemetry_and_cleans_up(tmp_path, free_port):
    network = {"type": "FreANet", "width": 8, "depths": [1, 1, 1], "units": 1}
    net = unmurk.create("FreANet", width=8, depths=[1, 1, 1], units=1)
    save_weights(Weights(network, net.state_dict()), tmp_path / "mine.safetensors")
    command = [sys.executable, "-m", "unmurk", "serve", "--model", "mine.safetensors", "--port", str(free_port)]
    env = environ | {"TMPDIR": str(tmp_path), "GRADIO_SERVER_NAME": "127.0.0.2"}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]
            listening = [c.laddr for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
            assert listening == [("127.0.0.1", free_port)] and urlsplit(address).port == free_port
            config = httpx.get(f"{address}config", timeout=300).json()
            assert config["analytics_enabled"] is False and not config["stylesheets"]
            httpx.post(f"{address}gradio_api/upload", files={"files": ("private.png", b"x")}, timeout=300)
            assert len(list(tmp_path.rglob("private.png"))) == 1
        finally:
            server.send_signal(signal.SIGTERM)
    assert not list(tmp_path.rglob("private.png"))


def test_with_no_model_named_it_offers_the_shipped_ones(web, monkeypatch, capsys):
    def stop(models):
        raise UnmurkError(f"offered {list(models)}")

    monkeypatch.setattr(web, "build_page", stop)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(["serve"]) == 1
    assert str(["auto", "deblur", *shipped_names()]) in capsys.readouterr().err
