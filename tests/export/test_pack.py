import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import yaml
from skimage import data

import unmurk
from unmurk.cli import main
from unmurk.images import read_rgb, write_image
from unmurk.weights import find_weights


@pytest.fixture(autouse=True)
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image(Path("gt/a.png"), clean := data.coffee()[::8, ::8])
    write_image(Path("lq/a.png"), clean // 2 + 100)


def test_a_packed_folder_restores_and_its_card_has_only_its_own_scores(tmp_path, capsys):
    shutil.copy(find_weights("dehaze"), "mine.safetensors")
    for name, weights in (("right", tmp_path / "mine.safetensors"), ("wrong", "lowlight")):
        Path(f"{name}.yml").write_text(f"datasets: {{test: {{name: {name}, dataroot_lq: lq, dataroot_gt: gt}}}}")
        assert main(["test", "-opt", f"{name}.yml", "--force_yml", f"path:pretrain_network_g={weights}"]) == 0
    assert main(["pack", "mine.safetensors", "-o", "fog", "--about", "For <fog>", "--license", "mit"]) == 0
    card = Path("fog/README.md").read_text("utf-8")
    assert yaml.safe_load(card.split("---")[1])["license"] == "mit" and r"For \<fog\>" in card
    assert "Scores on right" in card and "wrong" not in card and str(tmp_path) not in card
    hazy = read_rgb(Path("lq/a.png"))
    assert np.array_equal(unmurk.load("fog")(hazy), unmurk.load("dehaze")(hazy))
    assert main(["pack", "lowlight", "-o", "fog"]) == 1
    assert "not an empty folder" in capsys.readouterr().err


def test_a_hugging_face_address(tmp_path):
    content, asked = find_weights("dehaze").read_bytes(), []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(200 if self.path == "/me/fog/resolve/v1/model.safetensors" else 404)
            for header in {"ETag": '"abc"', "X-Repo-Commit": "a" * 40, "Content-Length": len(content)}.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hub")}

        def restore(model):
            command = [sys.executable, "-P", "-m", "unmurk", "restore", "lq", "-o", "out", "--model", model]
            return subprocess.run(command, env=environment | {"NO_PROXY": "*"}, capture_output=True, text=True)

        assert "write hf://me/fog" in restore("me/fog").stderr and not asked
        assert "error: Cannot fetch model.safetensors from me/other" in restore("hf://me/other").stderr
        assert restore("hf://me/fog@v1").returncode == 0
        hub.shutdown()
    assert np.array_equal(read_rgb(Path("out/a.png")), unmurk.load("dehaze")(read_rgb(Path("lq/a.png"))))
