"""Which files an address names, and which reader each one needs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple, get_args

from changegate import limits
from changegate.batch import Fault
from changegate.errors import ChangegateError
from changegate.files.reader import Block, ByteRange, TextReader
from changegate.files.spool import Spool
from changegate.options import Format, ReadOptions
from changegate.ports import Blob, Blobs

SUCCESS = "_SUCCESS"
_SUPPORTED = ".csv, .tsv, .json, .jsonl and .ndjson (each also as .gz), .xlsx, .xls and .parquet"


class File(NamedTuple):
    """An object, or the part of it that a byte range stands for."""

    blob: Blob
    part: ByteRange | None = None


class Listing(NamedTuple):
    blobs: list[Blob]
    # One file, or a prefix that holds _SUCCESS.
    complete: bool


def find(blobs: Blobs, uri: str, error: type[ChangegateError], version: str | None = None) -> Listing:
    """A file, or the files under a prefix without the markers and checksums that export tools leave among them."""
    if not uri.endswith("/"):
        if blob := blobs.stat(uri, version):
            return Listing([blob], True)
        raise error(f"{shown(uri)} does not exist. Check its name; a folder's address ends with /.")
    under = {blob.address[len(uri) :]: blob for blob in blobs.list(uri)}
    files = [blob for name, blob in under.items() if name and not name.endswith("/") and not _is_marker(name)]
    if not files and SUCCESS not in under:
        raise error(f"there are no files under {shown(uri)}.")
    return Listing(files, SUCCESS in under)


def _is_marker(name: str) -> bool:
    *folders, file = name.split("/")
    if any(folder.startswith((".", "_temporary", "_delta_log", "_spark_metadata")) for folder in folders):
        return True
    # A data file is never passed over for how its name starts: its records would become deletions.
    hidden = file.startswith("._") or (file.startswith((".", "_")) and _extension(file) is None)
    return hidden or file.endswith("_$folder$")


def shown(uri: str) -> str:
    return uri.removeprefix("file://")


def _extension(address: str) -> str | None:
    found = re.search(rf"\.({'|'.join(get_args(Format))})(\.gz)?$", address.lower())
    return found[1] if found else None


def is_packed(address: str) -> bool:
    return address.lower().endswith(".gz")


def is_workbook(address: str) -> bool:
    return _extension(address) in ("xlsx", "xls")


def can_split(address: str, options: ReadOptions) -> bool:
    """Whether byte ranges of the file can be read apart."""
    plain = not is_packed(address) and (options.encoding or "utf8").lower().replace("-", "") in ("utf8", "utf8sig")
    return plain and (options.format or _extension(address)) in ("csv", "tsv", "jsonl", "ndjson", "parquet")


def blocks(blobs: Blobs, file: File, options: ReadOptions, keys: Sequence[str], scratch: str) -> Iterator[Block]:
    """A file's blocks, each yielded as soon as it has been fetched."""
    address = file.blob.address
    kind = options.format or _extension(address)
    if kind is None:
        raise Fault(f"this kind of file cannot be read. The kinds are {_SUPPORTED}; or set the read option 'format'.")
    encoding = None if kind in ("xlsx", "xls", "parquet") else options.encoding
    with closing(Spool(blobs, file.blob, scratch, packed=is_packed(address), encoding=encoding)) as spool:
        if kind == "parquet":
            from changegate.files.parquet import parquet_blocks

            yield from parquet_blocks(spool, keys, file.part)
        elif kind in ("xlsx", "xls"):
            from changegate.files.workbook import workbook_blocks

            yield from workbook_blocks(spool, options, keys)
        elif reader := _text_reader(spool, kind, options, keys):
            yield from reader.blocks(spool, file.part)


def _text_reader(spool: Spool, kind: str, options: ReadOptions, keys: Sequence[str]) -> TextReader | None:
    if spool.read(0, 2) == b"\x1f\x8b":
        raise Fault("it is gzip data. Give it a name that ends in .gz.")
    if kind in ("csv", "tsv"):
        from changegate.files.delimited import open_delimited

        return open_delimited(spool, options, keys, "," if kind == "csv" else "\t")
    from changegate.files.jsontext import open_array, open_lines

    return open_array(spool, options) if kind == "json" else open_lines(spool)


def weight_bytes(blob: Blob) -> int:
    """About how large a file is once unpacked."""
    return blob.size * (6 if is_packed(blob.address) or _extension(blob.address) in ("parquet", "xlsx") else 1)


def suits_one_function(files: Sequence[Blob]) -> bool:
    return sum(map(weight_bytes, files)) <= limits.FUNCTION_BYTES
