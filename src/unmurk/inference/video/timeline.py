"""One rising clock for recordings that were joined, or whose camera's clock jumped."""

from fractions import Fraction
from typing import Any

BACK, FORWARD = Fraction(1, 10), 10
"""Seconds by which a packet may be earlier or later than expected, before that counts as a jump."""


class Timeline:
    """All streams get the same shift, which keeps the sound in step with the picture."""

    def __init__(self) -> None:
        self.jumps = 0
        self._shift = Fraction(0)
        self._shifts: dict[int, Fraction] = {}
        self._ends: dict[int, Fraction] = {}

    def retime(self, packet: Any) -> None:
        if packet.dts is None:
            return
        index, time = packet.stream.index, packet.dts * packet.time_base
        shift = self._shift
        if packet.stream.type in ("video", "audio"):  # subtitles have long gaps
            shift = self._shifts.get(index, shift)
            if index in self._ends and not -BACK <= time + shift - self._ends[index] <= FORWARD:
                # The first stream to meet a jump measures it, and the others follow.
                if shift == self._shift or abs(time + self._shift - self._ends[index]) > FORWARD:
                    self._shift = max(self._ends.values()) - time
                    self.jumps += 1
                shift = self._shift
            self._shifts[index], self._ends[index] = shift, time + shift + (packet.duration or 0) * packet.time_base
        ticks = round(shift / packet.time_base)
        packet.dts += ticks
        if packet.pts is not None:
            packet.pts += ticks
