"""From the inputs on the command line to a list of files, each with an output name of its own."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from unmurk.errors import UnmurkError
from unmurk.images.finding import IMAGE_SUFFIXES, RAW_SUFFIXES, find_images

WRITTEN_VIDEO_SUFFIXES = frozenset({
    ".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".nut", ".ts",
    ".webm", ".wmv",
})  # fmt: skip
VIDEO_SUFFIXES = WRITTEN_VIDEO_SUFFIXES | {
    ".264", ".265", ".3g2", ".dav", ".divx", ".dv", ".f4v", ".h264", ".h265", ".hevc", ".ivf", ".m2t", ".m2v", ".mjpeg",
    ".mjpg", ".mxf", ".ogv", ".qt", ".rm", ".rmvb", ".vob", ".wtv", ".y4m",
}  # fmt: skip
"""The results of the further ones are Matroska, with `.mkv` added to their names."""

OTHER_PICTURE_SUFFIXES = frozenset({
    ".apng", ".exr", ".gif", ".hdr", ".j2k", ".jp2", ".jxl", ".jxr", ".mpo", ".pam", ".pbm", ".pcx", ".pgm", ".pnm",
    ".ppm", ".psd", ".qoi", ".tga", ".xcf",
})  # fmt: skip
"""Those that can be read become PNGs. The others are refused by name, and not passed over."""


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path
    comparison: Path | None = None
    """Where the side-by-side picture goes, if one is wanted."""

    @property
    def is_video(self) -> bool:
        return self.source.suffix.lower() in VIDEO_SUFFIXES

    @property
    def outputs(self) -> list[Path]:
        return [self.output, self.comparison] if self.comparison else [self.output]


def plan_jobs(inputs: Sequence[Path], folder: Path, suffix: str | None = None, compare: bool = False) -> list[Job]:
    """Mirror `inputs` under `folder`, photos first. `suffix` is the photos' new format, if they do not keep theirs."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UnmurkError(f"The output folder {folder} is a file")
    names = _mirrored_names(inputs, folder)
    renamed = {source: output_name(name, suffix) for source, name in names.items()}
    uses = Counter(str(name).casefold() for name in renamed.values())
    jobs = []
    for source, name in renamed.items():
        if name != names[source] and uses[str(name).casefold()] > 1:  # a.jpg beside a.png becomes a.jpg.png
            name = name.with_name(f"{names[source].name}{name.suffix}")
        job = Job(source, folder / name)
        if compare and not job.is_video:
            job = Job(source, job.output, job.output.with_stem(f"{name.stem}.side-by-side"))
        jobs.append(job)
    _check_inputs_are_safe(jobs)
    return sorted(jobs, key=lambda job: job.is_video)


def output_name(name: Path, suffix: str | None = None) -> Path:
    if name.suffix.lower() in VIDEO_SUFFIXES:
        return name if name.suffix.lower() in WRITTEN_VIDEO_SUFFIXES else name.with_name(f"{name.name}.mkv")
    if suffix:
        return name.with_suffix(suffix)
    added = (
        ".tif"
        if name.suffix.lower() in RAW_SUFFIXES
        else ".png"
        if name.suffix.lower() in OTHER_PICTURE_SUFFIXES
        else ""
    )
    return name.with_name(name.name + added)


def _mirrored_names(inputs: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Each input file, with its path under the output folder."""
    given = {Path(os.path.abspath(path)): path for path in inputs}  # noqa: PTH100 (a link keeps its own name)
    namesakes: dict[str, list[Path]] = {}
    for absolute in given:
        namesakes.setdefault(absolute.name.casefold(), []).append(absolute.parent)
    # Inputs of one name, as day1/a.jpg and day2/a.jpg, keep the folders that tell them apart.
    bases = {name: os.path.commonpath(parents) for name, parents in namesakes.items()}
    names: dict[Path, Path] = {}
    for absolute, path in given.items():
        top = absolute.relative_to(bases[absolute.name.casefold()])
        if not path.is_dir():
            names.setdefault(path, top)
            continue
        for file in _files_in(path, folder):
            names.setdefault(file, (top if len(given) > 1 else Path()) / file.relative_to(path))
    return names


def _files_in(root: Path, output_folder: Path) -> list[Path]:
    files = find_images(root, IMAGE_SUFFIXES | RAW_SUFFIXES | OTHER_PICTURE_SUFFIXES | VIDEO_SUFFIXES)
    real_root, real_output = root.resolve(), output_folder.resolve()
    if real_output == real_root:
        raise UnmurkError(f"{root} is both an input and the output folder. Choose another output folder")
    if real_output.is_relative_to(real_root):  # earlier results are not inputs
        results = root / real_output.relative_to(real_root)
        files = [file for file in files if not file.is_relative_to(results)]
    if not files:
        raise UnmurkError(f"{root} holds no photos or videos")
    return files


def _check_inputs_are_safe(jobs: Sequence[Job]) -> None:
    sources = {os.path.realpath(job.source): job.source for job in jobs}
    for job in jobs:
        for output in job.outputs:
            if (source := sources.get(os.path.realpath(output))) is not None:
                raise UnmurkError(f"A result would overwrite the input {source}. Choose another output folder")
