"""The blob store, in a folder. Any other local file has the address `file://` and its path, unescaped."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from changegate.errors import ValidationError
from changegate.ports import Blob

_SCHEME = "file://"
_UNFINISHED = ".unfinished"


def address_of(path: str | os.PathLike[str]) -> str:
    """A folder's address ends with a slash."""
    return _SCHEME + os.path.abspath(path).replace(os.sep, "/") + "/" * os.path.isdir(path)


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def uri(self, address: str) -> str:
        return _SCHEME + self.path(address)

    def admit(self, address: str) -> str:
        if address.startswith("s3://"):
            raise ValidationError(f"{address} is in S3. Download it, or name a deployed stack with --stack.")
        return self.uri(address)

    def stat(self, address: str, version: str | None = None) -> Blob | None:
        path = self.path(address)
        if not os.path.isfile(path):
            return None
        found = os.stat(path)
        return Blob(address, found.st_size, None, f"{found.st_mtime_ns}-{found.st_size}")

    def open(self, address: str, start: int = 0, end: int | None = None, *, like: Blob | None = None) -> IO[bytes]:
        if like and like.tag and like != self.stat(address):
            raise FileNotFoundError(address)
        file = open(self.path(address), "rb")  # noqa: SIM115
        file.seek(start)
        return file

    def path(self, address: str) -> str:
        if address.startswith(_SCHEME):
            return address[len(_SCHEME) :]
        # A key is text, whose dots and slashes must not lead out of the folder.
        parts = [part.replace(".", "%2E") if part in (".", "..") else part for part in address.split("/")]
        return f"{self._root.as_posix()}/{'/'.join(parts)}"

    def put(self, key: str, data: bytes | IO[bytes]) -> None:
        with self._writing(key) as file:
            _copy(io.BytesIO(data) if isinstance(data, bytes) else data, file)

    def join(self, key: str, sources: Sequence[Blob]) -> None:
        with self._writing(key) as file:
            for source in sources:
                with self.open(source.address) as stream:
                    _copy(stream, file)

    def list(self, prefix: str) -> Iterator[Blob]:
        root = self.path(prefix)
        paths = [f"{folder.rstrip('/')}/{name}" for folder, _, names in os.walk(root) for name in names]
        names = sorted(path[len(root) :].replace(os.sep, "/") for path in paths)
        return filter(None, (self.stat(prefix + name) for name in names))

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            with suppress(FileNotFoundError):
                os.remove(self.path(key))

    def link(self, key: str) -> str:
        return Path(self.path(key)).as_uri()

    @contextmanager
    def _writing(self, key: str) -> Iterator[IO[bytes]]:
        """An object appears whole or not at all."""
        path = self.path(key)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        unfinished = f"{path}.{os.getpid()}{_UNFINISHED}"
        with open(unfinished, "wb") as file:
            yield file
        os.replace(unfinished, path)


def _copy(source: IO[bytes], target: IO[bytes]) -> None:
    while piece := source.read(1 << 20):
        target.write(piece)
