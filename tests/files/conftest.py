import pytest

from changegate.files import reader
from tests.support import files


@pytest.fixture
def numbered(ports, tmp_path):
    """Read content under a file name: the records by their numbers."""

    def read(name, content=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return files.read(ports, tmp_path / name, **options)

    return read


@pytest.fixture
def read(numbered):
    return lambda *arguments, **options: list(numbered(*arguments, **options).values())


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 200)
