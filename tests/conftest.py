import functools
import multiprocessing
import os
import shutil
from pathlib import Path

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported: its kernels then run on CPU tensors

# Children start at once, and import BasicSR through unmurk, without which it does not load.
multiprocessing.set_forkserver_preload(["unmurk.training.train", "torch._dynamo", "matplotlib.figure"])


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def kernels_run():
    """Each (operator, back end) that has run in this test. Without it, a reference could pass for its kernel."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            if operator.namespace == "unmurk":
                seen.add((operator.overloadpacket.__name__, arguments[0]))
            return operator(*arguments, **(keywords or {}))

    seen = set()
    with Watch():
        yield seen


@pytest.fixture(scope="session")
def real_data():
    """The folder of public research data, which is not part of the repository."""
    folder = os.environ.get("UNMURK_TEST_DATA")
    if not folder:
        pytest.skip("UNMURK_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def vgg_file(tmp_path_factory):
    """`vgg_file("vgg16")` is a file of random weights under torchvision's names, so that no test downloads."""

    @functools.cache
    def write(backbone):
        from safetensors.torch import save_file
        from torchvision.models import vgg

        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            features = vgg.make_layers(vgg.cfgs[{"vgg16": "D", "vgg19": "E"}[backbone]])
        # He's scale, so that the deep activations still depend on the image.
        tensors = {f"features.{name}": tensor * 6**0.5 for name, tensor in features.state_dict().items()}
        path = tmp_path_factory.mktemp("vgg") / f"{backbone}.safetensors"
        save_file(tensors, path)
        return path

    return write


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_page(browser):
    """`open_page(address)` is a new tab. An error in its script fails the test."""
    errors = []
    with browser.new_context() as context:
        context.set_default_timeout(120_000)
        context.on("weberror", lambda event: errors.append(event.error))

        def open_tab(address):
            page = context.new_page()
            page.goto(address)
            return page

        yield open_tab
    assert not errors
