import pytest

from changegate.comparing import service


@pytest.fixture
def reconcile(ports):
    """Each side is a list of records, or a file's name with its text."""

    def call(source, target, keys="id", **options):
        if isinstance(source, list):
            return service.compare(ports, {"sourceData": source, "targetData": target, "uniqueKeys": keys} | options)
        files = {"inputMode": "filePath", "sourceFile": f"a/{source[0]}", "targetFile": f"b/{target[0]}"}
        ports.blobs.put(files["sourceFile"], source[1].encode())
        ports.blobs.put(files["targetFile"], target[1].encode())
        return service.compare(ports, files | {"uniqueKeys": keys} | options)

    return call
