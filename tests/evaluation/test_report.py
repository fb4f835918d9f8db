from html.parser import HTMLParser
from pathlib import Path

import pytest
import torch

import unmurk
from unmurk.cli import main
from unmurk.evaluation.report.pictures import power_spectrum, radial_profile
from unmurk.weights import Weights, save_weights


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def save_net(kind, **arguments):
    weights = Weights({"type": kind, **arguments}, unmurk.create(kind, **arguments).state_dict())
    save_weights(weights, Path("net.safetensors"))


def test_views_of_freanet(write_set, evaluate):
    write_set("out", ["a"])
    write_set("clean", ["a"])
    save_net("FreANet-S", width=8)
    evaluate("out", "clean", "--html", "report.html", "--views", "out/a.png", "--model", "net.safetensors")
    shown = {attributes.get("alt") for _, attributes in Page("report.html").tags}
    assert {"spatial branch", "frequency branch", "attention"} <= shown


def test_net_without_views_is_refused(write_set, capsys):
    write_set("out", ["a"])
    save_net("MSRResNet", num_feat=4, num_block=1)
    assert main(["evaluate", "out", "--html", "r.html", "--views", "out/a.png", "--model", "net.safetensors"]) == 1
    assert "offers no views" in capsys.readouterr().err


def test_spectrum_peaks_at_the_frequency_of_a_grating():
    grating = torch.cos(2 * torch.pi * 0.2 * torch.arange(160)).expand(3, 120, 160)
    frequency, _ = max(radial_profile(power_spectrum(grating)), key=lambda point: point[1])
    assert frequency == pytest.approx(0.2, abs=0.006)
