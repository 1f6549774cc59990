"""What filter and invalidate are asked."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from xxhash import xxh3_64_intdigest

from changegate.equality.rules import Normalization, Rules
from changegate.equality.values import encode
from changegate.errors import ValidationError
from changegate.options import Fields, Name, Options, ReadOptions, field_list, type_list

Count = Annotated[int, Meta(ge=0, le=1 << 53)]
KINDS = ("created", "updated", "deleted")


class QueueAddresses(Options, frozen=True, kw_only=True):
    """A collection's own queues. One that is left out is the stack's."""

    created: str | None = None
    updated: str | None = None
    deleted: str | None = None


class Configuration(Options, frozen=True, kw_only=True, omit_defaults=True):
    """How a collection is filtered."""

    master_key: Name
    id_field: Fields
    excluded_fields: Fields | None = None
    included_fields: Fields | None = None
    normalization: Normalization = "none"
    field_types: dict[str, str] = msgspec.field(default_factory=dict)
    null_values: list[str] = msgspec.field(default_factory=list)
    ttl: Annotated[float, Meta(gt=0, le=1e10)] | None = None
    deleted: bool | None = None
    run_id: Name | int | None = None
    is_last: bool | None = None
    total_count: Count | None = None
    max_delete_ratio: Annotated[float, Meta(ge=0, le=1)] = 0.1
    max_delete_count: Count | None = None
    on_delete_guard: Literal["refuse", "hold"] = "refuse"
    skip_comparison: bool = False
    lock: bool = False
    stop_on_empty_array: bool = False
    pass_as_list_of_existing_items: bool = False
    on_duplicate: Literal["error", "first", "last"] = "error"
    on_missing_id: Literal["error", "skip"] = "error"
    track_fields: bool = False
    keep_fields: Fields | None = None
    queues: QueueAddresses = QueueAddresses()
    output: Literal["inline", "uri"] = "inline"
    publish: bool = True
    dry_run: bool = False
    read: ReadOptions = ReadOptions()
    match: str | None = None
    multipart: bool = False

    def __post_init__(self) -> None:
        if not self.id_fields:
            raise ValidationError("idField must name at least one field.")
        if self.pass_as_list_of_existing_items and self.output == "uri":
            raise ValidationError("passAsListOfExistingItems and output 'uri' ask for different answers. Drop one.")
        type_list(self.field_types)

    @property
    def id_fields(self) -> tuple[str, ...]:
        return field_list(self.id_field)

    @property
    def kept_fields(self) -> tuple[str, ...]:
        return tuple(sorted(field_list(self.keep_fields)))

    @property
    def rules(self) -> Rules:
        return Rules(
            included=tuple(sorted(field_list(self.included_fields))),
            excluded=tuple(sorted(field_list(self.excluded_fields))),
            normalization=self.normalization,
            types=type_list(self.field_types),
            null_values=tuple(sorted(set(self.null_values))),
        )

    @property
    def rules_digest(self) -> int:
        """Stored, and mixed into stored fingerprints: one made under other rules proves nothing."""
        rules = self.rules
        return xxh3_64_intdigest(
            encode([rules.included, rules.excluded, rules.normalization, rules.types, rules.null_values])
        )

    @property
    def own_queues(self) -> dict[str, str]:
        return {kind: address for kind in KINDS if (address := getattr(self.queues, kind))}


class FilterRequest(Options, frozen=True, kw_only=True):
    """Records, as `items` or in the files at `source`."""

    configuration: Configuration
    items: list[Any] | None = None
    source: Annotated[str, Meta(min_length=1)] | None = None

    def __post_init__(self) -> None:
        if (self.items is None) == (self.source is None):
            raise ValidationError("give either items (an array of records) or source (the address of a file).")


class ApproveRequest(Options, frozen=True, kw_only=True):
    """Let the deletions of a held or refused snapshot through."""

    master_key: Name
    approve: Name


class InvalidateRequest(Options, frozen=True, kw_only=True):
    """Forget a collection, or some of its records."""

    master_key: Name
    external_id: str | int | float | bool | None = None
    external_ids: list[str | int | float | bool] | None = None
    resend: bool = False
