import sys
from functools import cache
from io import StringIO
from types import SimpleNamespace

from unmurk.support import progress
from unmurk.support.progress import track


def test_a_log_gets_a_line_now_and_then(monkeypatch, capsys):
    clock = iter([0, 10, 20, 30, 50])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    assert list(track("abcd", "Work")) == list("abcd")
    assert capsys.readouterr() == ("", "Work: 2/4, 0:00:20 left\n")


def test_a_terminal_gets_nested_bars_with_names_as_written(monkeypatch):
    class Terminal(StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "_console", cache(progress._console.__wrapped__))
    assert [a + b for a in track("ab", "[/clip].mp4") for b in track(iter("xy"), "inner")] == ["ax", "ay", "bx", "by"]
    assert "[/clip].mp4" in terminal.getvalue() and "2/2" in terminal.getvalue()
