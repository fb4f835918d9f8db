"""Vectors as they compile for processors other than this one."""

import os
import platform
import re
import subprocess
import sys

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest

from unmurk.cli.bench import AVX2
from unmurk.ops import cpu, simd


def copy(target, source, count):
    simd.store(target, 1, count, simd.load(source, 1, count) + 1.0)


@pytest.mark.parametrize("count", [-3, 0, 1, simd.LANES - 1, simd.LANES, 99])
def test_only_the_counted_lanes_are_touched(count):
    target, source = np.zeros(20, np.float32), np.arange(20, dtype=np.float32)
    numba.njit(copy)(target, source, count)
    assert target.tolist() == [x + 1 if 1 <= x <= min(count, simd.LANES) else 0 for x in range(20)]


SCRIPT = """
import numba, numpy as np
from unmurk.ops import simd

@numba.njit(_nrt=False)  # its reference counts would bring instructions of x86
def copy(target, source, count):
    simd.store(target, 0, count, simd.load(source, 0, count))

copy(np.zeros(16, np.float32), np.zeros(16, np.float32), 3)
print(copy.inspect_llvm(copy.signatures[0]))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="starts from AVX2")
def test_without_avx512_a_whole_vector_needs_no_mask():
    code = subprocess.check_output([sys.executable, "-P", "-c", SCRIPT], env=os.environ | AVX2, text=True)
    assert "load <8 x float>" in code and "store <8 x float>" in code and "<16 x float>" not in code

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    module = llvm.parse_assembly(code)
    machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(features="+neon")
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    assert re.search(r"ldp\s+q\d+, q\d+", machine.emit_assembly(module))  # on NEON, it is one instruction


def test_a_changed_helper_is_not_served_from_the_cache(tmp_path):
    (tmp_path / "helper.py").write_text("A = 1")
    before = cpu._digest_of_helpers.__wrapped__(tmp_path)
    (tmp_path / "helper.py").write_text("A = 2")
    assert cpu._digest_of_helpers.__wrapped__(tmp_path) != before
