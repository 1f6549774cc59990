"""The blob store, in S3, and which objects a request may name."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO, Any

from botocore.exceptions import ClientError
from urllib3.exceptions import HTTPError

from changegate import limits
from changegate.aws.clients import Clients, code_of, translated
from changegate.errors import UnavailableError, ValidationError
from changegate.ports import Blob, overlapped

_SCHEME = "s3://"
_OWN_FOLDERS = ("state/", "results/", "config/")
_MISSING = ("404", "NoSuchKey", "NoSuchVersion", "NoSuchBucket", "PreconditionFailed", "405", "MethodNotAllowed")
_PART_BYTES = 16 * limits.MIB
_SMALLEST_PART_BYTES = 5 * limits.MIB
_COPY_BYTES = 1024 * limits.MIB
_LINK_S = 3600
_CONTENT_TYPES = {
    "html": "text/html; charset=utf-8",
    "csv": "text/csv; charset=utf-8",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

# Sends one part of a multipart upload, given the arguments that say which, and returns its ETag.
_Part = Callable[[dict[str, Any]], str]


class _Body(io.RawIOBase):
    """A download whose breaking off is never taken for the end of the file, or for a fault in it."""

    def __init__(self, body: Any) -> None:
        self._body = body

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._read(None)

    def close(self) -> None:
        self._body.close()
        super().close()

    def _read(self, size: int | None) -> bytes:
        with translated():
            try:
                return bytes(self._body.read(size))
            except HTTPError as error:
                raise UnavailableError(f"a download from S3 broke off ({type(error).__name__}). Retry.") from None


class S3Blobs:
    def __init__(self, clients: Clients, bucket: str, allowed_prefixes: Sequence[str] = ()) -> None:
        self._clients, self._bucket, self._allowed = clients, bucket, tuple(allowed_prefixes)

    def uri(self, address: str) -> str:
        return address if address.startswith(_SCHEME) else f"{_SCHEME}{self._bucket}/{address}"

    def admit(self, address: str) -> str:
        uri = self.uri(address)
        bucket, key = self._where(uri).values()
        if ("://" in address and not address.startswith(_SCHEME)) or key.startswith("/") or not key:
            raise ValidationError(f"'{address[:200]}' is not an s3:// address or a key in the stack's bucket.")
        if len(key.encode(errors="replace")) > 1024 or {".", ".."} & set(key.split("/")):
            raise ValidationError(f"'{address[:200]}' is too long, or has '.' or '..' for a folder.")
        if bucket == self._bucket and key.startswith(_OWN_FOLDERS):
            raise ValidationError(f"{uri} is among the product's own objects ({', '.join(_OWN_FOLDERS)}).")
        if bucket != self._bucket and not uri.startswith(self._allowed):
            raise ValidationError(f"{uri} is not under a prefix allowed at deployment (AllowedSourceArns).")
        return uri

    def stat(self, address: str, version: str | None = None) -> Blob | None:
        try:
            found = self._call("head_object", **self._where(address), **({"VersionId": version} if version else {}))
        except FileNotFoundError:
            return None
        version = found.get("VersionId")
        return Blob(address, found["ContentLength"], None if version == "null" else version, found["ETag"].strip('"'))

    def open(self, address: str, start: int = 0, end: int | None = None, *, like: Blob | None = None) -> IO[bytes]:
        if start == end or (like and start >= like.size):
            return io.BytesIO()
        request = self._where(address)
        if start or end is not None:
            request["Range"] = f"bytes={start}-{'' if end is None else end - 1}"
        if like:
            request |= {"VersionId": like.version} if like.version else {"IfMatch": f'"{like.tag}"'}
        return io.BufferedReader(_Body(self._call("get_object", **request)["Body"]), 1 << 16)

    def path(self, address: str) -> None:
        return None

    def put(self, key: str, data: bytes | IO[bytes]) -> None:
        first = data if isinstance(data, bytes) else data.read(_PART_BYTES)
        if isinstance(data, bytes) or len(first) < _PART_BYTES:
            self._call("put_object", **self._where(key), Body=first, ContentType=_content_type(key))
        else:
            pieces = chain([first], iter(partial(data.read, _PART_BYTES), b""))
            self._multipart(key, (partial(self._send_part, piece) for piece in pieces), 4)

    def join(self, key: str, sources: Sequence[Blob]) -> None:
        if sum(source.size for source in sources) <= _PART_BYTES:
            self.put(key, b"".join(overlapped(lambda blob: self._range(blob, 0, blob.size), sources, 16)))
        else:
            self._multipart(key, self._joined_parts(sources), 16)

    def list(self, prefix: str) -> Iterator[Blob]:
        bucket, key = self._where(prefix).values()
        with translated():
            for page in self._clients["s3"].get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
                for found in page.get("Contents", ()):
                    yield Blob(prefix + found["Key"][len(key) :], found["Size"], None, found["ETag"].strip('"'))

    def delete(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), 1000):
            batch = {"Objects": [{"Key": key} for key in keys[start : start + 1000]], "Quiet": True}
            if failed := self._call("delete_objects", Bucket=self._bucket, Delete=batch).get("Errors"):
                raise UnavailableError(f"AWS answered DeleteObjects with {failed[0].get('Code')}. Retry.")

    def link(self, key: str, operation: str = "get_object") -> str:
        with translated():
            return str(self._clients["s3"].generate_presigned_url(operation, self._where(key), _LINK_S))

    def _where(self, address: str) -> dict[str, str]:
        bucket, _, key = self.uri(address).removeprefix(_SCHEME).partition("/")
        return {"Bucket": bucket, "Key": key}

    def _call(self, operation: str, **request: Any) -> Any:
        with translated():
            try:
                return getattr(self._clients["s3"], operation)(**request)
            except ClientError as error:
                if operation in ("head_object", "get_object") and code_of(error) in _MISSING:
                    raise FileNotFoundError(request["Key"]) from None
                raise

    def _range(self, blob: Blob, start: int, end: int) -> bytes:
        with self.open(blob.address, start, end) as stream:
            return stream.read()

    def _joined_parts(self, sources: Sequence[Blob]) -> Iterator[_Part]:
        """S3 copies ranges by itself, but no part except the last may be small: those are gathered here."""
        gathered: list[tuple[Blob, int, int]] = []
        size = 0

        def send_gathered(ranges: Sequence[tuple[Blob, int, int]], part: dict[str, Any]) -> str:
            return self._send_part(b"".join(self._range(*one) for one in ranges), part)

        for source in sources:
            start = 0
            while (left := source.size - start) > 0:
                if size or left < _SMALLEST_PART_BYTES:
                    taken = min(left, _SMALLEST_PART_BYTES - size)
                    gathered, size = [*gathered, (source, start, start + taken)], size + taken
                    if size == _SMALLEST_PART_BYTES:
                        yield partial(send_gathered, gathered)
                        gathered, size = [], 0
                else:
                    taken = min(left, _COPY_BYTES)
                    yield partial(self._copy_part, source, start, start + taken)
                start += taken
        if gathered:
            yield partial(send_gathered, gathered)

    def _send_part(self, data: bytes, part: dict[str, Any]) -> str:
        return str(self._call("upload_part", Body=data, **part)["ETag"])

    def _copy_part(self, source: Blob, start: int, end: int, part: dict[str, Any]) -> str:
        what = {"CopySource": self._where(source.address), "CopySourceRange": f"bytes={start}-{end - 1}"}
        return str(self._call("upload_part_copy", **what, **part)["CopyPartResult"]["ETag"])

    def _multipart(self, key: str, parts: Iterable[_Part], width: int) -> None:
        """An upload that is never completed is removed by the bucket's lifecycle."""
        upload = self._where(key)
        upload["UploadId"] = self._call("create_multipart_upload", **upload, ContentType=_content_type(key))["UploadId"]

        def send(numbered: tuple[int, _Part]) -> dict[str, Any]:
            return {"PartNumber": numbered[0], "ETag": numbered[1]({**upload, "PartNumber": numbered[0]})}

        sent = [*overlapped(send, enumerate(parts, 1), width)]
        self._call("complete_multipart_upload", **upload, MultipartUpload={"Parts": sent})


def _content_type(key: str) -> str:
    return _CONTENT_TYPES.get(key.rpartition(".")[2], "application/octet-stream")
