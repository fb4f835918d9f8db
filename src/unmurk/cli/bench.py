"""`unmurk bench`: tables of speed and memory on this machine."""

import os
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from unmurk.errors import UnmurkError, suggest

if TYPE_CHECKING:
    from unmurk.bench.row import Row

TOPICS = {
    topic: "unmurk.data.benchmark" if topic == "loader" else f"unmurk.bench.{topic}"
    for topic in (
        "models",
        "video",
        "operators",
        "scan",
        "inference",
        "training",
        "learning",
        "loader",
        "metrics",
        "commands",
    )
}

AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
}
"""What holds torch, its libraries and our kernels to that instruction set. Each reads it once, as it loads."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of: {', '.join(TOPICS)} (default: all)")
    parser.add_argument("--net", help="instead, time this registered architecture, with its default arguments")
    parser.add_argument("--size", type=int, default=256, help="the image's side for --net (default: %(default)s)")
    parser.add_argument("--avx2", action="store_true", help="hold a processor that has AVX-512 to AVX2")


def run(arguments: Namespace) -> int:
    for topic in arguments.topics:
        if topic not in TOPICS:
            raise UnmurkError(f"Unknown benchmark '{topic}'. {suggest(topic, TOPICS)}")
    if arguments.size < 1:
        raise UnmurkError(f"--size must be positive, not {arguments.size}")

    if arguments.avx2:
        words = [*arguments.topics, f"--size={arguments.size}", *(f"--plugin={path}" for path in arguments.plugin)]
        words += [f"--net={arguments.net}"] if arguments.net else []
        return subprocess.call([sys.executable, "-P", "-m", "unmurk", "bench", *words], env=os.environ | AVX2)

    import torch

    from unmurk.support.devices import cuda_works, processor_name

    device = torch.cuda.get_device_name() if cuda_works() else f"{processor_name()}, {torch.get_num_threads()} threads"
    print(f"{device}, torch {torch.__version__}. Float32 unless stated. Ratio = baseline / ours.")
    if arguments.net:
        from unmurk.bench import inference, training
        from unmurk.bench.workloads import Workload

        shape = arguments.net, arguments.size, arguments.size
        _print_table("inference", inference.rows(Workload(*shape)))
        _print_table("training", training.rows(Workload(*shape, losses={"L1Loss": {}}), "L1"))
    for topic in arguments.topics or ([] if arguments.net else TOPICS):
        _print_table(topic, import_module(TOPICS[topic]).run())
    return 0


def _print_table(topic: str, rows: Iterable["Row"]) -> None:
    """As Markdown, a row as soon as it is measured."""
    print(f"\n| {topic.capitalize():<56} | {'Ours':>9} | {'Baseline':<36} | {'Ratio':>6} |")
    print(f"|{'-' * 58}|{'-' * 10}:|{'-' * 38}|{'-' * 7}:|", flush=True)
    for row in rows:
        baseline = "" if row.baseline is None else f"{_amount(row.baseline, row.unit)}, {row.baseline_name}"
        ratio = f"{row.baseline / row.ours:.2f}" if row.baseline and row.ours else ""
        print(f"| {row.work:<56} | {_amount(row.ours, row.unit):>9} | {baseline:<36} | {ratio:>6} |", flush=True)


def _amount(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
