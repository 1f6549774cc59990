"""The command line's grammar. An option's `dest` is its name in the request."""

import argparse
from typing import Any

_FLAG: dict[str, Any] = {"action": "store_true", "default": None}


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
    return name, value


def _tolerance(text: str) -> tuple[str, dict[str, float]]:
    name, amount = _pair(text)
    return name, {"rel": float(amount[:-1] + "e-2")} if amount.endswith("%") else {"abs": float(amount)}


def _fields(command: Any, flag: str, dest: str, purpose: str) -> None:
    split: Any = lambda text: [name.strip() for name in text.split(",")]  # noqa: E731
    command.add_argument(flag, dest=dest, type=split, action="extend", metavar="FIELDS", help=purpose)


def _equality(command: argparse.ArgumentParser) -> None:
    _fields(command, "--exclude", "excludedFields", "leave these fields out")
    command.add_argument(
        "--normalization", choices=["none", "case", "whitespace", "both"], help="what to ignore in text"
    )
    types = "read a field as number, number:, boolean, date:FORMAT, datetime or set"
    command.add_argument("--type", dest="fieldTypes", type=_pair, action="append", metavar="FIELD=TYPE", help=types)
    command.add_argument("--null", dest="nullValues", action="append", metavar="TEXT", help="a text that means null")
    command.add_argument("--config", metavar="FILE", help="any other options, as JSON")
    reading = command.add_argument_group("reading files")
    reading.add_argument("--format", help="if the name does not say: csv, tsv, json, jsonl, xlsx, xls or parquet")
    reading.add_argument("--encoding", help="if it is not UTF-8, such as cp1252")
    reading.add_argument("--delimiter", metavar="CHARACTER")
    reading.add_argument("--header-row", dest="headerRow", type=int, metavar="NUMBER")
    reading.add_argument("--sheet", metavar="NAME")
    reading.add_argument(
        "--records-path", dest="recordsPath", metavar="PATH", help="where a JSON object has its records"
    )


def _configuration(command: argparse.ArgumentParser) -> None:
    _fields(command, "--id", "idField", "the field or fields that identify a record")
    _fields(command, "--include", "includedFields", "compare only these fields")
    _fields(command, "--keep", "keepFields", "send the previous values of these fields")
    command.add_argument("--track-fields", dest="trackFields", help="say which fields changed", **_FLAG)
    command.add_argument("--ttl", type=float, metavar="SECONDS", help="forget the collection after this long unused")
    guard = "the share of records that may be deleted at once (0.1; 1 lifts the guard)"
    command.add_argument("--max-delete-ratio", dest="maxDeleteRatio", type=float, metavar="RATIO", help=guard)
    command.add_argument("--on-delete-guard", dest="onDeleteGuard", choices=["refuse", "hold"])
    command.add_argument("--on-duplicate", dest="onDuplicate", choices=["error", "first", "last"])
    command.add_argument("--on-missing-id", dest="onMissingId", choices=["error", "skip"])
    _equality(command)


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="changegate", description="Pass on only the records that changed.")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, *, key: bool | None = None, state: bool = True, stack: bool = False) -> Any:
        """`key` and `stack` say whether --master-key and --stack are required."""
        command = commands.add_parser(name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".")
        command.add_argument("--json", action="store_true", help="print the function's answer")
        if key is not None:
            command.add_argument("--master-key", dest="masterKey", required=key, metavar="NAME", help="the collection")
        where = command if stack else command.add_mutually_exclusive_group()
        if state:
            where.add_argument("--state", default=".changegate", metavar="DIR", help="the local state (.changegate)")
        if name != "demo":
            where.add_argument("--stack", required=stack, metavar="NAME", help="use this deployed stack")
        return command

    command = add("filter", "pass on the records of a file or folder that changed since last time", key=False)
    command.add_argument("file")
    command.add_argument("--dry-run", dest="dryRun", help="store and send nothing", **_FLAG)
    command.add_argument("--no-publish", dest="publish", action="store_false", default=None, help="send nothing")
    command.add_argument("--no-deleted", dest="deleted", action="store_false", default=None, help="report no deletions")
    command.add_argument("--total-count", dest="totalCount", type=int, metavar="N", help="how many records to expect")
    _configuration(command)

    command = add("compare", "say how two files differ; exit 0 if identical, 1 if not, 2 on an error", state=False)
    command.add_argument("source")
    command.add_argument("target")
    _fields(command, "--key", "uniqueKeys", "the field or fields that pair records")
    _fields(command, "--fields", "fieldsToCompare", "compare only these fields")
    mapping = "pair two fields of different names"
    command.add_argument(
        "--map", dest="fieldMappings", type=_pair, action="append", metavar="SOURCE=TARGET", help=mapping
    )
    within = "allow this difference, such as price=0.01 or price=2%%"
    command.add_argument("--tolerance", type=_tolerance, action="append", metavar="FIELD=AMOUNT", help=within)
    command.add_argument("--include-matched", dest="includeMatched", help="list matched records in --json", **_FLAG)
    command.add_argument("--report", metavar="FILE", help="write a report: .html, .csv or .xlsx")
    _equality(command)

    command = add("invalidate", "forget a collection, or some of its records", key=True)
    command.add_argument("--id", dest="externalIds", action="append", metavar="ID", help="only this record; repeatable")
    command.add_argument("--resend", help="keep the ids, so that deletions are still found", **_FLAG)

    add("status", "show size, expiry and recent runs", key=False)
    add("approve", "let the deletions of a held or refused run through", key=True).add_argument("run", metavar="RUN_ID")
    _configuration(add("configure", "set how a collection's uploads are filtered", key=True, state=False, stack=True))

    command = add("upload", "upload a collection's whole snapshot", key=True, state=False, stack=True)
    command.add_argument("file")
    command.add_argument("--no-wait", dest="wait", action="store_false", help="do not wait for the result")

    command = add("demo", "run two uploads through the real handler on an emulated AWS", state=False)
    command.add_argument("old", nargs="?")
    command.add_argument("new", nargs="?")
    _configuration(command)
    return root
