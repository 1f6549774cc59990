"""What the demo does and prints."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from changegate.cli import display
from changegate.cli.stack import Stack
from changegate.demo import catalogue
from changegate.demo.emulator import emulated
from changegate.demo.template import Json
from changegate.errors import SourceError, UnavailableError, ValidationError
from changegate.files import formats
from changegate.files.dataset import Dataset
from changegate.local import embedded
from changegate.local.blobs import address_of
from changegate.options import ReadOptions, parse

_SHOWN_MESSAGES = 3
_LINE_CHARACTERS = 118


def tell(paths: Sequence[str], configuration: Json, as_json: bool) -> None:
    def say(text: str) -> None:
        if not as_json:
            print(text, flush=True)

    with TemporaryDirectory() as folder:
        if not paths:
            paths, configuration = (
                list(map(str, catalogue.write(Path(folder)))),
                catalogue.CONFIGURATION | configuration,
            )
        elif "idField" not in configuration:
            configuration = {"idField": [_first_field(paths[0], configuration, folder)]} | configuration
            say("No id was given (--id, or ID= with make), so the first column is taken for it.")
        say(f"Starting template.yaml's stack on an emulated AWS, configured with {json.dumps(configuration)}")
        days = []
        for day in _uploads(paths, configuration):
            days.append(day)
            say("\n".join(_lines(day)))
    if as_json:
        print(json.dumps({"configuration": configuration, "uploads": days}))


def _uploads(paths: Sequence[str], configuration: Json) -> Iterator[Json]:
    master_key = configuration.get("masterKey", "demo")
    with emulated() as aws:
        stack = Stack(aws.name, aws.template.outputs())
        stack.configure(master_key, configuration)
        for path in paths:
            run_id = stack.upload(master_key, path, wait=False)["runId"]
            if aws.deliver_uploads():
                raise UnavailableError(f"the emulator could not process {path}. Try again.")
            result = stack.result(master_key, run_id)
            yield {"uri": result["upload"]["uri"], "summary": result["summary"], "queues": aws.drain()}


def _first_field(path: str, configuration: Json, scratch: str) -> str:
    ports, read = embedded(scratch), parse(configuration.get("read", {}), ReadOptions)
    files = [formats.File(blob) for blob in formats.find(ports.blobs, address_of(path), SourceError).blobs]
    with Dataset.of_files(ports, files, read, (), SourceError) as dataset:
        for _, records in dataset.scan(lambda batch, _: batch.take(range(min(1, len(batch)))).as_records(), "reading"):
            if records and records[0]:
                return next(iter(records[0]))
    raise ValidationError(f"{path} has no records to take an id from. Name it with --id.")


def _lines(day: Json) -> Iterator[str]:
    yield f"\nUploaded {day['uri']}"
    yield display.filtered({"summary": day["summary"]})
    for kind, messages in day["queues"].items():
        yield f"  {kind} queue: {len(messages):,} message{'s' * (len(messages) != 1)}"
        for message in sorted(messages, key=lambda message: message["id"])[:_SHOWN_MESSAGES]:
            yield _cut(message.get("item") or message["key"])
        if len(messages) > _SHOWN_MESSAGES:
            yield "    ..."
    yield f"  skipped as unchanged: {day['summary']['unchanged']:,}"


def _cut(value: Any) -> str:
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in f"    {json.dumps(value, ensure_ascii=False)}")
    return line if len(line) <= _LINE_CHARACTERS else line[: _LINE_CHARACTERS - 3] + "..."
