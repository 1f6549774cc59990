import pytest

from changegate.distributed import parts
from changegate.files import reader
from changegate.snapshot import layers


@pytest.fixture(autouse=True)
def tiny_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 1500)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 700)
    monkeypatch.setattr(layers, "SEGMENT_RECORDS", 8)
