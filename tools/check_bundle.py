"""Check what `sam build` made against Lambda's size limit and the template's architecture and runtime."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from cfnlint.decode import cfn_yaml

# Lambda's limit is 250 MiB; this leaves a little for what a user adds.
LIMIT_BYTES = 250_000_000
_ELF_MACHINES = {"arm64": 183, "x86_64": 62}


def problems(build: Path) -> Iterator[str]:
    template = cfn_yaml.load(str(build / "template.yaml"))
    shared, layer = template["Globals"]["Function"], build / "CoreLayer"
    (architecture,), runtime = shared["Architectures"], shared["Runtime"]
    if not (layer / "python/changegate/__init__.py").exists():
        yield "the layer lacks python/changegate"
    binaries = [path for path in layer.rglob("*") if re.search(r"\.so(\.|$)", path.name) and path.is_file()]
    if not binaries:
        yield "the layer has no compiled dependencies"
    for path in binaries:
        with path.open("rb") as file:
            header = file.read(20)
        if header[:4] != b"\x7fELF" or int.from_bytes(header[18:], "little") != _ELF_MACHINES[architecture]:
            yield f"{path.name} is not built for Linux on {architecture}"
        if (built := re.search(r"\.cpython-3(\d+)-", path.name)) and f"python3.{built[1]}" != runtime:
            yield f"{path.name} is not built for {runtime}"
    for name, resource in template["Resources"].items():
        if resource["Type"] == "AWS::Serverless::Function":
            size = _size(layer) + _size(build / name)
            print(f"{name}: {size / 1e6:.0f} MB with its layer, {len(binaries)} binaries")
            if not (build / name / "app.py").exists():
                yield f"{name} lacks its handler"
            if size > LIMIT_BYTES:
                yield f"{name} is over {LIMIT_BYTES / 1e6:.0f} MB"


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
