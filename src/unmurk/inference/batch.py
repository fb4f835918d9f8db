"""Restoring many files. While the net works on one, the next is read and the last is written."""

import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from unmurk.discovery import describe
from unmurk.errors import UnmurkError
from unmurk.images.arrays import Pixels
from unmurk.images.decoding import read_still
from unmurk.images.encoding import encode_photo
from unmurk.images.metadata import without_place
from unmurk.images.photo import Metadata, Photo
from unmurk.inference.auto import Auto, in_turn
from unmurk.inference.comparison import side_by_side
from unmurk.inference.jobs import Job
from unmurk.inference.ledger import Ledger, Origin
from unmurk.inference.restorer import Restorer
from unmurk.inference.stream import Stream
from unmurk.support.progress import track


@dataclass(frozen=True)
class _Loaded:
    origin: Origin
    finished: bool
    photo: Photo | None = None


class Batch:
    """`recipe` identifies the model and settings, and `encoding` is the fields of `video.Encoding`.

    `outcomes` counts the files "restored", "left" as they were, "skipped", "damaged" and "failed". `losses` has the
    photos whose results lack something, by its name.
    """

    def __init__(
        self,
        model: Restorer | Auto,
        ledger: Ledger,
        recipe: str,
        encoding: Sequence[Any] = (),
        strip_location: bool = False,
    ) -> None:
        self.model, self.ledger, self.recipe, self.encoding = model, ledger, recipe, encoding
        self.strip_location = strip_location
        self.losses: dict[str, list[Path]] = defaultdict(list)
        self.outcomes: Counter[str] = Counter()

    def run(self, jobs: Sequence[Job]) -> None:
        with self.ledger.running(), ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
            upcoming = reader.submit(self._read, jobs[0])
            writing: tuple[Job, Future[Mapping[str, Restorer]]] | None = None
            for index, job in enumerate(track(jobs, "Restoring")):
                reading = upcoming
                if index + 1 < len(jobs):
                    upcoming = reader.submit(self._read, jobs[index + 1])
                with self._reporting(job):
                    loaded = reading.result()
                    if loaded.finished:
                        self._count(job, "skipped", self.ledger.fact_of(job.output, "damage") if job.is_video else ())
                    elif loaded.photo is None:
                        self._restore_video(job, loaded.origin)
                    else:
                        chosen = self.model.choose(loaded.photo.pixels)
                        restored = in_turn(chosen, loaded.photo.pixels)
                        self._finish(writing)
                        writing = job, writer.submit(self._write, job, loaded.origin, loaded.photo, restored, chosen)
            self._finish(writing)

    def _read(self, job: Job) -> _Loaded:
        origin = Origin.of(job.source, f"{self.recipe}{self.encoding}" if job.is_video else self.recipe)
        finished = [self.ledger.is_finished(output, origin) for output in job.outputs]
        if all(finished) or job.is_video:
            return _Loaded(origin, all(finished))
        return _Loaded(origin, False, read_still(job.source))

    def _write(
        self, job: Job, origin: Origin, photo: Photo, restored: Pixels, chosen: Mapping[str, Restorer]
    ) -> Mapping[str, Restorer]:
        same_format = job.output.suffix == job.source.suffix
        modes = [f"{name} {model.describe(*photo.pixels.shape[:2])}".strip() for name, model in chosen.items()]
        photo = photo if same_format else replace(photo, format=None)
        if self.strip_location:
            metadata, lost = without_place(photo.metadata)
            photo = replace(photo, metadata=metadata, lost=photo.lost + lost)
        for output in job.outputs:
            if output != job.output:  # made for sharing, so it tells nothing but its colours
                pair = side_by_side(photo.pixels, restored)
                content = encode_photo(replace(photo, pixels=pair, metadata=Metadata()), output)
            elif chosen or not same_format or self.strip_location:
                content = encode_photo(
                    replace(photo, pixels=restored), output, lambda name: self.losses[name].append(job.source)
                )
            else:  # saving it again would only lose
                content = job.source.read_bytes()
            with self.ledger.writing(output, origin, {"mode": " then ".join(modes) or "unchanged"}) as partial:
                partial.write_bytes(content)
        return chosen

    def _finish(self, writing: tuple[Job, Future[Mapping[str, Restorer]]] | None) -> None:
        if writing:
            with self._reporting(writing[0]):
                chosen = writing[1].result()
                self._say_what_was_applied(writing[0], chosen)
                self.outcomes["restored" if chosen else "left"] += 1

    def _restore_video(self, job: Job, origin: Origin) -> None:
        from unmurk.inference.video import Encoding, restore_video

        streams: list[Stream] = []

        def start(frame_rate: float) -> Stream:
            streams.append(Stream(self.model, frame_rate))
            return streams[-1]

        facts: dict[str, list[str]] = {}
        with self.ledger.writing(job.output, origin, facts) as partial:
            report = restore_video(start, job.source, partial, Encoding(*self.encoding), self.strip_location)
            facts["damage"] = [*report.damage]
        self._say_what_was_applied(job, {name: None for stream in streams for name in stream.applied})
        for note in report.notes:
            print(f"unmurk: {job.source}: {note}", file=sys.stderr)
        self._count(job, "restored", report.damage)

    def _say_what_was_applied(self, job: Job, names: Collection[str]) -> None:
        if isinstance(self.model, Auto):
            line = f"{job.source}: {', '.join(names) or 'needs nothing'}"
            print(line.encode(errors="backslashreplace").decode())  # a file's name may be in no encoding

    def _count(self, job: Job, outcome: str, damage: Collection[str] | None) -> None:
        self.outcomes["damaged" if damage else outcome] += 1
        if damage:
            print(f"unmurk: error: {job.source}: {'; '.join(damage)}. What is there is restored", file=sys.stderr)

    @contextmanager
    def _reporting(self, job: Job) -> Iterator[None]:
        """Name a file that fails, and carry on."""
        try:
            yield
        except Exception as error:  # a plugin's net may raise anything, for one size of image alone
            self.outcomes["failed"] += 1
            message = str(error) if isinstance(error, UnmurkError) else describe(error)
            named = message if str(job.source) in message else f"{job.source}: {message}"
            print(f"unmurk: error: {named}", file=sys.stderr)
