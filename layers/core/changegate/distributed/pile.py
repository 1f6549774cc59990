"""How tasks pass data on: frames, piled up on local disk by section, and exchanged as one object for each task.

Key ranges are read by a fixed number of lanes, so requests grow with the parts alone.
A lane goes through its share a few sections at a time, so its memory does not grow either.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from tempfile import SpooledTemporaryFile

from changegate import limits
from changegate.ports import Ports

LANES = 16
_HEADER = struct.Struct("<IQ")


class Pile(AbstractContextManager["Pile"]):
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(8 * limits.MIB)  # noqa: SIM115
        self._frames: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, section: int, frame: bytes) -> None:
        self._frames[section].append((self._file.seek(0, 2), len(frame)))
        self._file.write(frame)

    def frames(self, first: int, last: int) -> Iterator[bytes]:
        """Those of the sections from one up to another; within a section, in the order in which they were added."""
        for section in range(first, last):
            for start, size in self._frames.get(section, ()):
                self._file.seek(start)
                yield self._file.read(size)

    def publish(self, ports: Ports, key: str, shares: int, sections: int) -> list[int]:
        """Store equal shares of the sections as one object, and return where each starts and the last one ends."""
        offsets = [0]
        with SpooledTemporaryFile(8 * limits.MIB) as out:
            for section in range(sections):
                for frame in self.frames(section, section + 1):
                    out.write(_HEADER.pack(section, len(frame)) + frame)
                offsets += [out.tell()] * ((section + 1) * shares % sections == 0)
            if out.tell():
                out.seek(0)
                ports.blobs.put(key, out)
        return offsets

    def fetch(self, ports: Ports, objects: Iterable[tuple[str, Sequence[int]]], first: int, last: int) -> Pile:
        """Add these shares of published objects, given with their offsets, in order."""
        ranges = [(key, offsets[first], offsets[last]) for key, offsets in objects if offsets[first] < offsets[last]]
        for data in ports.each(lambda one: ports.read(*one), ranges, 8):
            at = 0
            while at < len(data):
                section, size = _HEADER.unpack_from(data, at)
                at += _HEADER.size + size
                self.add(section, data[at - size : at])
        return self


def ranges_for(amount: int, each: int, most: int) -> int:
    """Into how many key ranges to cut an amount: a power of two, and at least one for each lane."""
    return min(most, max(LANES, 1 << (max(1, -(-amount // each)) - 1).bit_length()))
