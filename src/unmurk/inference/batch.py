"""Restoring many files. While the net works on one, the next is read and the last is written."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from unmurk.discovery import describe
from unmurk.errors import UnmurkError
from unmurk.images.arrays import Pixels
from unmurk.images.decoding import Photo, read_still
from unmurk.images.encoding import encode_photo
from unmurk.inference.comparison import side_by_side
from unmurk.inference.jobs import Job
from unmurk.inference.ledger import Ledger, Origin
from unmurk.inference.restorer import Restorer
from unmurk.support.progress import track


@dataclass(frozen=True)
class _Loaded:
    origin: Origin
    finished: bool
    photo: Photo | None = None


class Batch:
    """`recipe` identifies the model and settings. `outcomes` counts the files "restored", "skipped" and "failed"."""

    def __init__(self, restore: Restorer, ledger: Ledger, recipe: str) -> None:
        self.restore, self.ledger, self.recipe = restore, ledger, recipe
        self.outcomes: Counter[str] = Counter()

    def run(self, jobs: Sequence[Job]) -> None:
        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
            upcoming = reader.submit(self._read, jobs[0])
            writing: tuple[Job, Future[None]] | None = None
            for index, job in enumerate(track(jobs, "Restoring")):
                reading = upcoming
                if index + 1 < len(jobs):
                    upcoming = reader.submit(self._read, jobs[index + 1])
                with self._reporting(job):
                    loaded = reading.result()
                    if loaded.finished:
                        self.outcomes["skipped"] += 1
                    elif loaded.photo is None:
                        self._restore_video(job, loaded.origin)
                    else:
                        restored = self.restore(loaded.photo.pixels)
                        self._finish(writing)
                        writing = job, writer.submit(self._write, job, loaded.origin, loaded.photo, restored)
            self._finish(writing)

    def _read(self, job: Job) -> _Loaded:
        origin = Origin.of(job.source, self.recipe)
        finished = [self.ledger.is_finished(output, origin) for output in job.outputs]
        if all(finished) or job.is_video:
            return _Loaded(origin, all(finished))
        return _Loaded(origin, False, read_still(job.source))

    def _write(self, job: Job, origin: Origin, photo: Photo, restored: Pixels) -> None:
        if job.output.suffix != job.source.suffix:
            photo = replace(photo, format=None)
        for output in job.outputs:
            pixels = restored if output == job.output else side_by_side(photo.pixels, restored)
            content = encode_photo(replace(photo, pixels=pixels), output)
            with self.ledger.writing(output, origin, self.restore.describe(*photo.pixels.shape[:2])) as partial:
                partial.write_bytes(content)

    def _finish(self, writing: tuple[Job, Future[None]] | None) -> None:
        if writing:
            with self._reporting(writing[0]):
                writing[1].result()
                self.outcomes["restored"] += 1

    def _restore_video(self, job: Job, origin: Origin) -> None:
        from unmurk.inference.video import restore_video

        with self.ledger.writing(job.output, origin) as partial:
            restore_video(self.restore, job.source, partial)
        self.outcomes["restored"] += 1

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
