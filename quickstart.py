#!/usr/bin/env python3
"""Set up unmurk in ./.venv, and perhaps run the demo or the tests.

    python3 quickstart.py install
    python3 quickstart.py demo [ARGUMENTS FOR unmurk demo]
    python3 quickstart.py test [ARGUMENTS FOR pytest]

It needs only Python 3.14 or newer. Later runs reuse the environment.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def pip_install(*arguments: str) -> None:
    subprocess.run([PYTHON, "-m", "pip", "install", *arguments], cwd=ROOT, check=True)


def set_up(requirement: str) -> None:
    stamp, wanted = ENVIRONMENT / f"installed{requirement}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.is_file() and stamp.read_bytes() == wanted:
        return
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip_install("--editable", requirement)
    subprocess.run([PYTHON, "-m", "unmurk", "install-basicsr"], check=True)
    # basicsr requires the OpenCV build that links libGL. The headless build fills the same folder.
    if subprocess.run([PYTHON, "-c", "import cv2"], capture_output=True).returncode:
        pip_install("--force-reinstall", "--no-deps", "opencv-python-headless")
    stamp.write_bytes(wanted)


def main() -> int | str | None:
    if sys.version_info < (3, 14):
        return f"unmurk needs Python 3.14 or newer, and this is {sys.version.split()[0]}"
    if sys.argv[1:2] not in (["install"], ["demo"], ["test"]):
        return __doc__
    task, arguments = sys.argv[1], sys.argv[2:]
    try:
        set_up(".[test]" if task == "test" else ".")
    except subprocess.CalledProcessError as error:
        return f"Set-up failed at: {' '.join(map(str, error.cmd))}"
    if task == "install":
        return 0
    if task == "demo":
        return subprocess.call([PYTHON, "-m", "unmurk", "demo", *arguments])
    workers = ["--numprocesses", "auto", "--maxprocesses", "4", "--dist", "loadfile"]
    # -P: or the checkout's folders `data` and `plugins` would become importable under those names.
    command = [PYTHON, "-P", "-m", "pytest", *workers, *arguments]
    return subprocess.call(command, cwd=ROOT, env={"OMP_NUM_THREADS": "1"} | dict(os.environ))


if __name__ == "__main__":
    sys.exit(main())
