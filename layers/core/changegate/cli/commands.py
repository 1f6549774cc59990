"""Each command: its arguments as a request, the call, and the answer for a person or a program."""

from __future__ import annotations

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from changegate import api, limits
from changegate.cli import display
from changegate.cli.progress import Progress
from changegate.errors import ValidationError
from changegate.local import embedded

if TYPE_CHECKING:
    from changegate.cli.stack import Stack

_NOT_OPTIONS = {"command", "json", "state", "stack", "config", "file", "source", "target", "old", "new", "report"}
_READ_OPTIONS = ("format", "encoding", "delimiter", "headerRow", "sheet", "recordsPath")
_PAIRS = ("fieldTypes", "fieldMappings", "tolerance")
_EXAMPLES = 5


def filter(given: Namespace) -> int:
    configuration = _options(given, ["read"], masterKey="--master-key", idField="--id")
    if given.stack:
        return _show(given, _stack(given).filter(given.file, configuration), display.filtered)
    with Progress() as progress:
        # A summary has no use for the lists, so it takes the answer that is cheapest to make.
        size = limits.LAMBDA_ANSWER_BYTES if given.json else 0
        ports = replace(embedded(given.state), progress=progress.show, answer_bytes=lambda: size)
        answer = api.filter_with(ports, given.file, configuration)
    sent = configuration.get("publish", True) and not configuration.get("dryRun")
    return _show(
        given, answer, lambda one: display.filtered(one, os.path.join(given.state, "queues") if sent else None)
    )


def compare(given: Namespace) -> int:
    from changegate.comparing.views import brief_result

    request = {"includeMatched": False} | _options(given, ["sourceRead", "targetRead"], uniqueKeys="--key")
    if given.stack:
        files = {"inputMode": "filePath", "sourceFile": given.source, "targetFile": given.target}
        kind = {"report": os.path.splitext(given.report)[1][1:].lower()} if given.report else {}
        answer = (stack := _stack(given)).compare(request | files | kind)
        if given.report:
            stack.download(answer["reportUri"], given.report)
        _show(given, answer, lambda one: display.compared(one["briefResult"], [], given.report))
        return not answer["briefResult"]["identical"]
    details = io.BytesIO() if given.json else None
    with Progress() as progress:
        ports = replace(embedded(api.DEFAULT_STATE), progress=progress.show)
        examples = 0 if given.json else _EXAMPLES
        result = api.compare_with(ports, given.source, given.target, request, given.report, examples, details)
    if details is None:
        print(display.compared(brief_result(result.brief), result.findings, given.report))
    else:
        head = json.dumps(
            {"briefResult": brief_result(result.brief)} | ({"report": given.report} if given.report else {})
        )
        lines = details.getvalue().rstrip(b"\n").replace(b"\n", b",\n")
        sys.stdout.buffer.writelines([head[:-1].encode(), b', "detailedResult": [\n', lines, b"]}\n"])
        sys.stdout.flush()
    return not result.brief.identical


def invalidate(given: Namespace) -> int:
    from changegate.filtering.invalidate import invalidate

    request = _options(given, [])
    answer = _stack(given).invalidate(request) if given.stack else invalidate(embedded(given.state), request)
    return _show(given, answer, lambda one: f"{one['masterKey']}: {one['invalidated']:,} invalidated")


def status(given: Namespace) -> int:
    answer = _stack(given).status(given.masterKey) if given.stack else api.status(given.masterKey, state=given.state)
    return _show(given, answer, display.status)


def approve(given: Namespace) -> int:
    from changegate.filtering.request import ApproveRequest
    from changegate.filtering.uploads import approve

    if given.stack:
        return _show(given, _stack(given).approve(given.masterKey, given.run), display.filtered)
    request = ApproveRequest(master_key=given.masterKey, approve=given.run)
    return _show(given, approve(embedded(given.state), request), display.filtered)


def configure(given: Namespace) -> int:
    answer = _stack(given).configure(given.masterKey, _options(given, ["read"]))
    return _show(given, answer, lambda _: f"{given.masterKey}: configured")


def upload(given: Namespace) -> int:
    return _show(given, _stack(given).upload(given.masterKey, given.file, given.wait), display.filtered)


def demo(given: Namespace) -> int:
    from changegate import demo

    return demo.run(given.old, given.new, _options(given, ["read"]), given.json)


def _stack(given: Namespace) -> Stack:
    from changegate.cli.stack import Stack

    return Stack(given.stack)


def _show(given: Namespace, answer: Any, for_people: Callable[[Any], str]) -> int:
    print(json.dumps(answer) if given.json else for_people(answer))
    return 0


def _options(given: Namespace, reads: list[str], **required: str) -> dict[str, Any]:
    """The --config file with the flags laid over it. The flags on reading apply to each of `reads`."""
    flags = {name: value for name, value in vars(given).items() if value is not None and name not in _NOT_OPTIONS}
    options = _config_file(given.config) if getattr(given, "config", None) else {}
    read = {name: flags.pop(name) for name in _READ_OPTIONS if name in flags}
    merged = {name: dict(flags.pop(name)) for name in _PAIRS if name in flags} | dict.fromkeys(reads * bool(read), read)
    options |= flags
    options |= {
        name: {**old, **new} if isinstance(old := options.get(name), dict) else new for name, new in merged.items()
    }
    for name, flag in required.items():
        if name not in options:
            raise ValidationError(f"{name} is required. Give it with {flag}.")
    return options


def _config_file(path: str) -> dict[str, Any]:
    with open(path, "rb") as file:
        try:
            options = json.load(file)
        except ValueError as error:
            raise ValidationError(f"{path} is not JSON ({error}).") from None
    if not isinstance(options, dict):
        raise ValidationError(f"{path} must hold a JSON object of options.")
    return options
