"""A local, unpacked, UTF-8 copy of an object, fetched only as far as it has been read."""

import codecs
import io
import os
from contextlib import ExitStack
from typing import IO, Any

from changegate import limits
from changegate.batch import Fault
from changegate.errors import LimitError
from changegate.ports import Blob, Blobs

_PIECE_BYTES = limits.MIB


def not_text(encoding: str | None, position: int | None = None) -> Fault:
    mend = "Save it as UTF-8, or name its encoding in the read option 'encoding' (such as cp1252 or utf-16)."
    return Fault(f"the bytes are not {encoding or 'UTF-8'} text. {mend}", position)


def read_range(path: str, start: int, end: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(end - start)


class _Counted(io.RawIOBase):
    """Read in small pieces, so that the count stays close to what has been unpacked."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.count = stream, 0

    def readinto(self, buffer: Any) -> int:
        piece = self._stream.read(min(len(buffer), 32 * 1024))
        buffer[: len(piece)] = piece
        self.count += len(piece)
        return len(piece)


class Local:
    """A file that is all there."""

    def __init__(self, path: str) -> None:
        self.path = path

    def read(self, start: int, end: int) -> bytes:
        return read_range(self.path, start, max(start, self.fill(end)))

    def fill(self, end: float = float("inf")) -> int:
        """Make the file reach up to `end`, and return how far that is if it is shorter."""
        return int(min(end, os.path.getsize(self.path)))

    def skip_to(self, start: int) -> None:
        """Nothing before this will be read."""


class Spool(Local):
    def __init__(self, blobs: Blobs, blob: Blob, scratch: str, *, packed: bool, encoding: str | None) -> None:
        self._blobs, self.blob, self._packed = blobs, blob, packed
        try:
            "a".encode(encoding or "utf-8")  # Unlike a look-up, this refuses codecs that are not for text.
            self._encoding = None if _is_utf8(encoding) else encoding
        except LookupError:
            raise Fault(f"'{encoding}' is not an encoding. Try utf-8, cp1252 or utf-16.") from None
        # Whether its offsets are those of the object, so that any range can be fetched alone.
        self.verbatim = not packed and not self._encoding
        in_place = blobs.path(blob.address) if self.verbatim else None
        self.path, self.scratch, self._in_place = in_place or scratch, scratch, bool(in_place)
        self._filled, self._ended = (blob.size, True) if in_place else (0, False)
        self._open = ExitStack()
        self._stream: IO[Any] | None = None
        self._gzip: _Counted | None = None
        if not in_place:
            open(scratch, "wb").close()

    def fill(self, end: float = float("inf")) -> int:
        while self._filled < end and not self._ended:
            piece = self._next_piece()
            self._write(self._filled, piece)
            self._filled += len(piece)
            self._ended = not piece
            if self._gzip and self._filled > max(limits.UNPACK_FREE_BYTES, self._gzip.count * limits.UNPACK_RATIO):
                cause = f"it unpacks to over {limits.UNPACK_RATIO} times its size. If that is right, send it unpacked."
                raise Fault(cause, kind=LimitError)
        return int(min(end, self._filled))

    def skip_to(self, start: int) -> None:
        """Go on fetching from there, leaving a hole in the copy."""
        if not self._in_place:
            self.close()
            self._filled, self._ended = start, start >= self.blob.size

    def close(self) -> None:
        self._open.close()
        self._stream = None

    def _next_piece(self) -> bytes:
        if self._stream is None:
            stream: Any = self._open.enter_context(self._blobs.open(self.blob.address, self._filled, like=self.blob))
            if self._packed:
                from isal.igzip import IGzipFile

                self._gzip = _Counted(stream)
                stream = IGzipFile(fileobj=self._gzip)  # type: ignore[no-untyped-call]
            self._stream = io.TextIOWrapper(stream, self._encoding, newline="") if self._encoding else stream
        assert self._stream
        try:
            piece = self._stream.read(_PIECE_BYTES)
            return piece.encode() if isinstance(piece, str) else piece
        except UnicodeError:
            raise not_text(self._encoding) from None
        except _gzip_errors() as error:
            raise Fault(f"the gzip data is cut off or damaged ({error}). Export it again.") from None

    def _write(self, start: int, piece: bytes) -> None:
        with open(self.path, "r+b") as file:
            file.seek(start, os.SEEK_SET)
            file.write(piece)


def _is_utf8(encoding: str | None) -> bool:
    return codecs.lookup(encoding or "utf-8").name in ("utf-8", "utf-8-sig")


def _gzip_errors() -> tuple[type[Exception], ...]:
    from gzip import BadGzipFile

    from isal import isal_zlib

    return EOFError, BadGzipFile, isal_zlib.error  # type: ignore[return-value]
