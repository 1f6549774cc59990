"""The peers, each installed under .bench on first use. Node, redis-server and micromamba must be on PATH."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.data import HOME, VOLATILE
from benchmarks.measure import Contender, run

_HERE = Path(__file__).parent


def _installed(marker, *commands):
    if not marker.exists():
        for command in commands:
            if not shutil.which(command[0]):
                sys.exit(f"The benchmark needs {command[0]} on PATH.")
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        marker.touch()
    return marker


def frames(tool, catalogue):
    python = HOME / "peers" / "bin" / "python"
    install = [python, "-m", "pip", "install", "--quiet", "-r", _HERE / "requirements.txt"]
    _installed(HOME / "peers" / "installed", [sys.executable, "-m", "venv", HOME / "peers"], install)
    command = [
        python,
        _HERE / "frames.py",
        tool,
        catalogue.night(0),
        catalogue.night(1),
        ",".join(catalogue.keys),
        VOLATILE,
    ]
    return Contender(tool, command, lambda output: tuple(map(int, output.split())))


def qsv(catalogue):
    """It cannot leave a column out, so that is done beforehand and not timed."""
    create = [
        "micromamba",
        "create",
        "--yes",
        "--quiet",
        "--prefix",
        HOME / "qsv",
        "--channel",
        "conda-forge",
        "qsv=14",
    ]
    program = shutil.which("qsv") or _installed(HOME / "qsv" / "bin" / "qsv", create)
    files = [catalogue.night(number).with_suffix(".cut.csv") for number in range(2)]
    for number, cut in enumerate(files):
        _installed(cut, [program, "select", f"!{VOLATILE}", catalogue.night(number), "--output", cut])

    def changes(output):
        added, removed = ({line.split(",")[1] for line in output.splitlines() if line[0] == sign} for sign in "+-")
        return len(added - removed), len(added & removed), len(removed - added)

    return Contender("qsv diff", [program, "diff", "--key", "0", *files], changes)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, environment=None):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment) as server:
        try:
            for _ in range(300):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield server
        finally:
            server.terminate()


@contextmanager
def orchesty(catalogue):
    """Yields a maker of contenders, each of which starts from the first night's fingerprints."""
    modules = _installed(
        HOME / "node_modules" / "ioredis", ["npm", "install", "--prefix", HOME, "--no-save", "ioredis@5"]
    )
    if not shutil.which("redis-server"):
        sys.exit("The benchmark needs redis-server on PATH (Debian: apt-get install redis-server).")
    port = free_port()

    def copy(source, target):
        subprocess.run(
            ["redis-cli", "-p", str(port), "COPY", source, target, "REPLACE"], check=True, capture_output=True
        )

    def contender(name, file, page_size=5000, copying="copy"):
        return Contender(
            name,
            [
                "node",
                "--max-old-space-size=8192",
                _HERE / "orchesty.js",
                port,
                file,
                "sku",
                VOLATILE,
                page_size,
                copying,
            ],
            lambda output: tuple(json.loads(output)[kind] for kind in ("created", "updated")),
            lambda: copy("first night", "fingerprints"),
            environment={"NODE_PATH": str(modules.parent)},
        )

    with serving(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", HOME], port):
        run(contender("loading Redis", catalogue.night(0)))
        copy("fingerprints", "first night")
        yield contender
