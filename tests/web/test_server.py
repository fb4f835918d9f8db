import json
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from PIL import Image

from unmurk import UnmurkError
from unmurk.cli import main
from unmurk.inference import AUTO, DEBLUR, PURPOSES
from unmurk.web.server import listen
from unmurk.weights import shipped_names


def ask(server, method, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(server.address).netloc, timeout=300)
    connection.request(method, path, body, {key.replace("_", "-"): value for key, value in headers.items()})
    answer = connection.getresponse()
    return answer.status, answer.read()


def outcome(server, body, name):
    return json.loads(ask(server, "POST", "/restore?model=invert", body, Photo_Name=name)[1].splitlines()[-1])


def test_it_listens_on_loopback_and_answers_no_other_site(server, photo):
    listening = [c.laddr.ip for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    assert ask(server, "GET", "/", Host="example.test")[0] == 403
    assert ask(server, "POST", "/restore?model=invert", photo().read_bytes())[0] == 400  # as a form would send it


def test_limits(server, tmp_path):
    assert ask(server, "POST", "/restore?model=invert", Photo_Name="a.png", Content_Length=str(101 * 10**6))[0] == 413
    Image.new("1", (9000, 8000)).save(tmp_path / "wide.png")
    assert "more than 64 megapixels" in outcome(server, (tmp_path / "wide.png").read_bytes(), "wide.png")["error"]


def test_a_name_is_only_a_name_and_the_upload_is_not_kept(server, photo):
    done = outcome(server, photo().read_bytes(), "..%2F..%2Fno suffix")["done"]
    assert done["name"] == "no suffix.invert.png"
    files = list(server.folder.glob(f"unmurk-serve-*/{done['key']}/*"))
    assert {file.name for file in files} == {"before.png", "after.png", "result.png"}
    ask(server, "DELETE", f"/results/{done['key']}")
    assert not files[0].parent.exists()


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as holder, pytest.raises(UnmurkError, match="in use"):
        listen(print, "127.0.0.1", holder.getsockname()[1])


def test_a_wrong_model_stops_the_command(capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["serve", "--model", "dehase"]) == 1
    assert "Did you mean 'dehaze'" in capsys.readouterr().err


def test_every_shipped_model_is_offered():
    assert set(PURPOSES) == {AUTO, DEBLUR, *shipped_names()}
