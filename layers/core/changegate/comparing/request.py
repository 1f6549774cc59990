"""What compare is asked, in its two forms, and the one question that both put to the engine."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from changegate.equality.rules import Normalization, Rules
from changegate.errors import ValidationError
from changegate.options import Fields, Options, ReadOptions, field_list, parse, type_list

ReportKind = Literal["html", "csv", "xlsx"]
_Amount = Annotated[float, Meta(ge=0, le=1e300)]
_PORTS_OPTIONS = ("a", "b", "fieldsToMatchOn", "compareMode")


class Tolerance(Options, frozen=True, kw_only=True):
    """Two numbers are the same if they are at most `abs` apart, or at most `rel` times the larger."""

    abs: _Amount = 0
    rel: _Amount = 0


class Question(msgspec.Struct, frozen=True, kw_only=True):
    """All names are the source's."""

    keys: tuple[str, ...]
    rules: Rules
    target_rules: Rules
    mappings: dict[str, str] = msgspec.field(default_factory=dict)
    tolerance: dict[str, Tolerance] = msgspec.field(default_factory=dict)
    # As filter sees it: every field of either record counts, and each record needs a key of its own.
    like_filter: bool = False
    list_matched: bool = True
    report: ReportKind | None = None
    reads: tuple[ReadOptions, ReadOptions] = (ReadOptions(), ReadOptions())
    # The options that shape the comparison, for a report to show.
    options: dict[str, Any] = msgspec.field(default_factory=dict)

    @property
    def target_keys(self) -> tuple[str, ...]:
        folded = {name.casefold(): other for name, other in self.mappings.items()}
        return tuple(self.mappings.get(key) or folded.get(key.casefold(), key) for key in self.keys)


class Input(msgspec.Struct, frozen=True):
    """Records, JSON text that holds them, or the address of files."""

    name: str
    data: list[Any] | str | None = None
    address: str | None = None


class _Shared(Options, frozen=True, kw_only=True, omit_defaults=True):
    normalization: Normalization = "none"
    field_types: dict[str, str] = msgspec.field(default_factory=dict)
    null_values: list[str] = msgspec.field(default_factory=list)
    source_read: ReadOptions = ReadOptions()
    target_read: ReadOptions = ReadOptions()

    def _rules(self, included: Fields | None, excluded: Fields | None, types: dict[str, str]) -> Rules:
        return Rules(
            included=field_list(included),
            excluded=field_list(excluded),
            normalization=self.normalization,
            types=type_list(types),
            null_values=tuple(self.null_values),
        )


class ReconcileRequest(_Shared, frozen=True, kw_only=True):
    """Which records of a source and a target match, differ, or are on one side only."""

    unique_keys: Fields
    input_mode: Literal["raw", "filePath", "fileId"] = "raw"
    source_data: list[Any] | str | None = None
    target_data: list[Any] | str | None = None
    source_file: str | None = None
    target_file: str | None = None
    source_file_id: str | None = None
    target_file_id: str | None = None
    fields_to_compare: Fields | None = None
    excluded_fields: Fields | None = None
    target_field_types: dict[str, str] = msgspec.field(default_factory=dict)
    field_mappings: dict[str, str] = msgspec.field(default_factory=dict)
    tolerance: dict[str, Tolerance] = msgspec.field(default_factory=dict)
    include_matched: bool = True
    report: ReportKind | None = None

    def question(self) -> Question:
        keys, mapped = field_list(self.unique_keys), list(self.field_mappings.values())
        if not keys:
            raise ValidationError("uniqueKeys must name at least one field.")
        if twice := [name for name in mapped if mapped.count(name) > 1]:
            raise ValidationError(f"fieldMappings maps two fields to '{twice[0]}'. Map one.")
        shaping = "fields_to_compare excluded_fields normalization field_types target_field_types null_values tolerance"
        shown = ReconcileRequest(unique_keys="", **{name: getattr(self, name) for name in shaping.split()})
        return Question(
            keys=keys,
            rules=self._rules(self.fields_to_compare, self.excluded_fields, self.field_types),
            target_rules=self._rules(
                self.fields_to_compare, self.excluded_fields, self.field_types | self.target_field_types
            ),
            mappings=self.field_mappings,
            tolerance=self.tolerance,
            list_matched=self.include_matched,
            report=self.report,
            reads=(self.source_read, self.target_read),
            options={name: value for name, value in msgspec.to_builtins(shown).items() if name != "uniqueKeys"},
        )

    def inputs(self) -> tuple[Input, Input]:
        return self._input("source"), self._input("target")

    def _input(self, side: str) -> Input:
        suffix, attribute = {"raw": ("Data", "data"), "filePath": ("File", "file"), "fileId": ("FileId", "file_id")}[
            self.input_mode
        ]
        given = getattr(self, f"{side}_{attribute}")
        if given is None or given == "":
            raise ValidationError(f"{side}{suffix} is required when inputMode is '{self.input_mode}'.")
        if self.input_mode == "raw":
            return Input(side + suffix, data=given)
        return Input(side, address=f"files/{given}" if self.input_mode == "fileId" else given)


class PortsRequest(_Shared, frozen=True, kw_only=True):
    """Sort the items of an older list `a` and a newer list `b` into four."""

    a: list[Any] | str
    b: list[Any] | str
    fields_to_match_on: Fields = ""
    compare_mode: Literal["all", "selected", "except"] = "all"
    fields: Fields | None = None
    include_same: bool = True

    def question(self) -> Question:
        keys, mode = field_list(self.fields_to_match_on), self.compare_mode
        if not keys:
            raise ValidationError("fieldsToMatchOn must name at least one field to pair the items by.")
        if mode != "all" and not field_list(self.fields):
            purpose = "compare" if mode == "selected" else "leave out"
            raise ValidationError(f"compareMode '{mode}' needs fields: name the ones to {purpose}.")
        included, excluded = (self.fields if mode == one else None for one in ("selected", "except"))
        rules = self._rules(included, excluded, self.field_types)
        reads = self.source_read, self.target_read
        return Question(
            keys=keys, rules=rules, target_rules=rules, like_filter=True, list_matched=self.include_same, reads=reads
        )

    def inputs(self) -> tuple[Input, Input]:
        a, b = (
            Input(name, address=given) if isinstance(given, str) else Input(name, data=given)
            for name, given in (("a", self.a), ("b", self.b))
        )
        return a, b


def parse_request(event: Any) -> ReconcileRequest | PortsRequest:
    """Either form. The reconcile form's options may also stand under config.dataCompareDetails."""
    if not isinstance(event, dict):
        raise ValidationError("the request must be a JSON object.")
    if any(name in event for name in _PORTS_OPTIONS):
        return parse(event, PortsRequest)
    options = dict(event)
    if options.pop("action", None) not in (None, "dataComparison:compareData"):
        raise ValidationError("action must be 'dataComparison:compareData', or be left out.")
    if (config := options.pop("config", None)) is not None:
        details = config.get("dataCompareDetails") if isinstance(config, dict) else None
        if not isinstance(details, dict):
            raise ValidationError("config must hold an object named dataCompareDetails.")
        options |= {name: value for name, value in details.items() if name != "action"}
    return parse(options, ReconcileRequest)
