import pytest

from changegate.errors import SourceError
from changegate.files import formats
from changegate.files.dataset import Dataset
from changegate.options import ReadOptions


def names(ports, *keys):
    for key in keys:
        ports.blobs.put(f"export/{key}", b"id\n1\n")
    listing = formats.find(ports.blobs, "export/", SourceError)
    return [blob.address.removeprefix("export/") for blob in listing.blobs], listing.complete


def test_markers_and_checksums_are_not_data(ports):
    keys = "b.csv", "day=1/a.csv", ".b.csv.crc", "._b.csv", "_temporary/0/c.csv", "_started_1"
    assert names(ports, *keys) == (["b.csv", "day=1/a.csv"], False)
    assert names(ports, "_SUCCESS")[1] is True


def test_a_file_that_may_hold_data_is_never_passed_over(ports):
    assert names(ports, "_rest.csv", "notes.txt")[0] == ["_rest.csv", "notes.txt"]


def test_nothing_there(ports):
    for address, words in (("export/", "no files under"), ("export.csv", "does not exist")):
        with pytest.raises(SourceError, match=words):
            formats.find(ports.blobs, address, SourceError)


def test_a_file_that_changes_between_the_passes(ports):
    ports.blobs.put("a.csv", b"id\n1\n")
    with Dataset.of_files(
        ports, [formats.File(ports.blobs.stat("a.csv"))], ReadOptions(), ["id"], SourceError
    ) as dataset:
        ((places, _),) = dataset.scan(lambda *_: None, "")
        ports.blobs.put("a.csv", b"id\n22\n")
        with pytest.raises(SourceError, match="changed while"):
            list(dataset.visit(places, lambda *_: None, ""))
