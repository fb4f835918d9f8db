"""The process that restores. It is apart from the server so that a job can be stopped at any point, by ending it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from unmurk import discovery
from unmurk.errors import UnmurkError
from unmurk.support.process import tune_process

PULSE_SECONDS = 0.25

type News = dict[str, Any]
"""A `stage`, or at the end either an `error` or what was `done`."""


class Worker:
    """Takes one photo at a time, since each may need the whole memory budget."""

    def __init__(self, models: Sequence[str], device: str | None) -> None:
        self._device, self._turn, self._closed = device, threading.Lock(), False
        self._start()
        self._pipe.send(list(models))
        if error := self._receive().get("error"):
            self.close()
            raise UnmurkError(error)

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, discovery.loaded_paths, self._device), daemon=True)
        self._process.start()
        theirs.close()

    def _receive(self) -> News:
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            return {"error": "The process that restores has died, perhaps for lack of memory"}

    def restore(self, model: str, strength: float, upload: Path, result: Path) -> Iterator[News]:
        """Yields several times a second, which is how a server learns that nobody listens. Closing it stops the job."""
        while not self._turn.acquire(timeout=PULSE_SECONDS):
            yield {"stage": "Waiting for another photo"}
        news: News = {"stage": "Starting"}
        try:
            with suppress(OSError):  # the answer will tell
                self._pipe.send((model, strength, upload, result))
            while "stage" in news:
                yield news
                news = self._receive() if self._pipe.poll(PULSE_SECONDS) else news
        finally:
            if not self._closed and ("stage" in news or not self._process.is_alive()):
                self._end()
                self._start()
            self._turn.release()
        yield news

    def _end(self) -> None:
        self._process.kill()
        self._process.join()

    def close(self) -> None:
        self._closed = True
        self._end()


def _work(pipe: Any, plugins: Any, device: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    tune_process()
    discovery.catch_up(plugins)

    from unmurk.inference.auto import load
    from unmurk.web.restoring import restore_upload

    loaded = lru_cache(8)(lambda name, strength: load(name, device=device, strength=strength))
    with suppress(EOFError):
        while True:
            task = pipe.recv()
            try:
                if isinstance(task, list):  # models to check
                    pipe.send({"done": [name for name in task if loaded(name, 1.0)]})
                else:
                    name, strength, *files = task
                    done = restore_upload(
                        loaded(name, strength), files[0], files[1], lambda text: pipe.send({"stage": text})
                    )
                    pipe.send({"done": done})
            except Exception as error:  # a plugin's net may raise anything
                pipe.send({"error": str(error) if isinstance(error, UnmurkError) else discovery.describe(error)})


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
