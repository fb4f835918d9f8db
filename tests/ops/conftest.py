import pytest


@pytest.fixture
def kernel(request, kernels_run):
    """The back end in the test's name or parameters, by default numba, must have run, and no other."""
    yield
    asked = getattr(request.node, "callspec", None) and request.node.callspec.params.get("backend")
    asked = asked or ("triton" if "triton" in request.node.name else "numba")
    assert {backend for _, backend in kernels_run} == {asked} - {"reference"}
