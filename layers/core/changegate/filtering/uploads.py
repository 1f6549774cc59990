"""Uploads: which collection an object belongs to, its run, its result, and the approval of a run that was stopped."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from xxhash import xxh3_128_hexdigest

from changegate import limits
from changegate.equality.values import encode
from changegate.errors import ChangegateError, LimitError, SourceError, ValidationError
from changegate.files import formats
from changegate.files.dataset import Dataset
from changegate.files.formats import SUCCESS, Listing
from changegate.filtering import runs, service
from changegate.filtering.call import Call, content_of
from changegate.filtering.request import ApproveRequest, Configuration
from changegate.options import parse
from changegate.ports import Ports
from changegate.snapshot.collection import Collection
from changegate.snapshot.head import UploadOrder

_INCOMING, _CONFIG = "incoming/", "config/"
_OWN_FOLDERS = ("state/", "results/", _CONFIG)
_PER_CALL_OPTIONS = ("runId", "isLast", "passAsListOfExistingItems")


class Upload(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    uri: str
    version: str | None = None
    etag: str = ""
    sequencer: str = ""
    event_us: int

    @property
    def run_id(self) -> str:
        identity = [self.uri, self.version or [self.etag, self.sequencer or self.event_us]]
        return f"upload-{xxh3_128_hexdigest(encode(identity))[:20]}"


class Job(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """An upload, for one collection."""

    master_key: str
    upload: Upload
    approved: bool = False
    # A digest of the objects that it stood for, once they have been listed.
    objects: str | None = None


class _Result(msgspec.Struct):
    upload: Upload
    approved: bool = False
    objects: str | None = None


# Starts work that is too large for one function, and says where it runs.
HandOver = Callable[[Job], str]


def on_upload(ports: Ports, upload: Upload, hand_over: HandOver | None = None) -> list[dict[str, Any]]:
    """The result for each collection that the object is a snapshot of. Raises only what is worth a retry."""
    results: list[dict[str, Any]] = []
    for master_key in _claimants(ports, upload):
        job = Job(master_key=master_key, upload=upload)
        if (earlier := _result(ports, master_key, upload.run_id)) and earlier.approved:
            continue  # A repeated event must not have it refused or held all over again.
        try:
            results += filter(None, [_run(ports, job, hand_over)])
        except ChangegateError as error:
            if error.retryable:
                raise
            results.append({"masterKey": master_key, "runId": upload.run_id, "error": {"code": error.code}})
    return results


def approve(ports: Ports, request: ApproveRequest, hand_over: HandOver | None = None) -> Any:
    """Run a stopped snapshot once more with the guard lifted, unless a newer one has been applied."""
    now_us, run_id = ports.clock.now_us(), request.approve
    if run := runs.read(Collection(ports, request.master_key), run_id):
        if not run.configuration or run.began_us < now_us - limits.HISTORY_US:
            raise ValidationError(f"run '{run_id}' holds no deletions, or has expired. Send a new snapshot.")
        configuration = msgspec.json.decode(run.configuration, type=Configuration)
        configuration = msgspec.structs.replace(configuration, pass_as_list_of_existing_items=False)
        content = content_of(configuration, run_id, [b"approval"])
        call = Call(
            configuration=configuration,
            form="approval",
            run_id=run_id,
            deletes=True,
            started_us=now_us,
            began_us=run.began_us,
            content=content,
            approved=True,
        )
        with Dataset.of_json(ports, [], "items") as nothing:
            return service.perform(ports, call, nothing)
    if not (result := _result(ports, request.master_key, run_id)):
        mend = "The runId is in the upload's result, or in the summary that said HELD."
        raise ValidationError(f"'{request.master_key}' has no run '{run_id}' to approve. {mend}")
    upload = result.upload
    if upload.event_us < now_us - limits.HISTORY_US:
        raise ValidationError(f"run '{run_id}' has expired. Upload a new snapshot.")
    job = Job(master_key=request.master_key, upload=upload, approved=True, objects=result.objects)
    if (answer := _run(ports, job, hand_over)) is None:
        raise ValidationError(f"the file of run '{run_id}' has been replaced. Approve the newer upload's run.")
    return answer


def prepare(ports: Ports, job: Job) -> tuple[Call, Listing] | None:
    """The call that an upload stands for; None if it is only a part of one."""
    now_us, upload = ports.clock.now_us(), job.upload
    configuration = configuration_of(ports, job.master_key)
    folder, _, name = upload.uri.rpartition("/")
    if configuration.multipart != (name == SUCCESS):
        return None
    uri, version = (f"{folder}/", None) if configuration.multipart else (upload.uri, upload.version)
    listing = formats.find(ports.blobs, ports.blobs.admit(uri), SourceError, version)
    if not configuration.multipart and not version and upload.etag not in ("", listing.blobs[0].tag):
        return None  # In a bucket without versions it has been overwritten, and the newer object has its own event.
    if configuration.multipart and (job.approved or job.objects) and job.objects != _digest(listing):
        mend = f"Write {SUCCESS} again when the export is complete."
        raise SourceError(f"the files under {formats.shown(uri)} are not those that this run began with. {mend}")
    # EventBridge cuts its times to the second.
    uploaded_us = upload.event_us + (limits.SECOND_US if upload.event_us % limits.SECOND_US == 0 else 0)
    call = msgspec.structs.replace(
        service.call_for_files(ports, configuration, listing, now_us),
        run_id=upload.run_id,
        began_us=min(now_us, uploaded_us),
        content=content_of(configuration, upload.run_id, [b"approval"] * job.approved),
        upload=UploadOrder(upload.uri, upload.sequencer, upload.event_us),
        approved=job.approved,
    )
    return call, listing


def _run(ports: Ports, job: Job, hand_over: HandOver | None) -> dict[str, Any] | None:
    with _recording_refusal(ports, job):
        prepared = prepare(ports, job)
    if prepared is None:
        return None
    job = msgspec.structs.replace(job, objects=_digest(prepared[1]))
    with _recording_refusal(ports, job):
        if hand_over and sum(map(formats.weight_bytes, prepared[1].blobs)) > limits.UPLOAD_FUNCTION_BYTES:
            return _handed_over(job, hand_over)
        try:
            answer: dict[str, Any] = service.filter_files(ports, *prepared)
        except LimitError as error:
            # Narrow or well-packed rows can be too many for one function in a file that is not too large for it.
            if hand_over and error.refers_to(ports.state_machine):
                return _handed_over(job, hand_over)
            raise
    record_answer(ports, job, answer)
    return answer


def _handed_over(job: Job, hand_over: HandOver) -> dict[str, Any]:
    return {"masterKey": job.master_key, "runId": job.upload.run_id, "execution": hand_over(job)}


def _digest(listing: Listing) -> str:
    return xxh3_128_hexdigest(encode(listing.blobs))


def record_answer(ports: Ports, job: Job, answer: dict[str, Any]) -> None:
    key = _result_key(job.master_key, job.upload.run_id)
    # A repeated event finds its upload stale, which must not replace the account of what it did the first time.
    if answer["summary"]["status"] != "STALE" or not ports.blobs.stat(key):
        result = {name: value for name, value in answer.items() if name == "summary" or name.endswith("Uri")}
        ports.blobs.put(key, encode(result | {"upload": job.upload, "approved": job.approved, "objects": job.objects}))


def record_refusal(ports: Ports, job: Job, code: str, message: str) -> None:
    result = {"error": {"code": code, "message": message}, "runId": job.upload.run_id, "upload": job.upload}
    ports.blobs.put(_result_key(job.master_key, job.upload.run_id), encode(result | {"objects": job.objects}))
    ports.count("RefusedUploads", 1)


@contextmanager
def _recording_refusal(ports: Ports, job: Job) -> Iterator[None]:
    try:
        yield
    except ChangegateError as error:
        if not error.retryable:
            record_refusal(ports, job, error.code, str(error))
        raise


def configuration_of(ports: Ports, master_key: str) -> Configuration:
    key = f"{_CONFIG}{master_key}.json"
    try:
        return parse_configuration(master_key, _stored_configuration(ports, key))
    except ValidationError as error:
        raise ValidationError(f"{key}: {error.args[0]}") from None


def parse_configuration(master_key: str, given: dict[str, Any]) -> Configuration:
    """What may stand in a collection's configuration file."""
    given = {name: value for name, value in given.items() if value is not None}
    if given.get("masterKey", master_key) != master_key:
        raise ValidationError(f"its masterKey is not '{master_key}'. Remove it: the file's name says which it is.")
    if misplaced := [name for name in _PER_CALL_OPTIONS if name in given]:
        raise ValidationError(f"{misplaced[0]} is for direct calls, and means nothing for uploads. Remove it.")
    return parse({"idField": "id"} | given | {"masterKey": master_key}, Configuration)


def _stored_configuration(ports: Ports, key: str) -> dict[str, Any]:
    try:
        given = msgspec.json.decode(ports.read(key).decode("utf-8-sig"), type=dict[str, Any])
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ValidationError(f"it is not a JSON object in UTF-8 ({error}).") from None
    inner = given.get("configuration")
    return inner if len(given) == 1 and isinstance(inner, dict) else given


def _result(ports: Ports, master_key: str, run_id: str) -> _Result | None:
    try:
        return msgspec.json.decode(ports.read(_result_key(master_key, run_id)), type=_Result)
    except FileNotFoundError:
        return None


def _result_key(master_key: str, run_id: str) -> str:
    return f"results/{master_key}/{run_id}.json"


def _claimants(ports: Ports, upload: Upload) -> list[str]:
    root = ports.blobs.uri("")
    key = upload.uri.removeprefix(root) if upload.uri.startswith(root) else ""
    if upload.uri.endswith(("/", "_$folder$")) or key.startswith(_OWN_FOLDERS):
        return []
    if key.startswith(_INCOMING):
        master_key, slash, _ = key.removeprefix(_INCOMING).partition("/")
        if not slash:
            ports.count("RefusedUploads", 1)
        return [master_key] if slash else []

    def claims(config_key: str) -> bool:
        try:
            given = _stored_configuration(ports, config_key)
        except ValidationError:
            ports.count("RefusedUploads", 1)  # It may be the very configuration that would have claimed this upload.
            return False
        return isinstance(given.get("match"), str) and _matches(
            given["match"], upload.uri, bool(given.get("multipart"))
        )

    keys = [blob.address for blob in ports.blobs.list(_CONFIG) if blob.address.endswith(".json")]
    return [key[len(_CONFIG) : -len(".json")] for key, claimed in zip(keys, ports.each(claims, keys)) if claimed]


def _matches(pattern: str, uri: str, multipart: bool) -> bool:
    """`*` is any text, slashes too, and a pattern that ends with a slash is a prefix. The rest is literal."""
    folder, _, name = uri.rpartition("/")
    if multipart and name == SUCCESS:
        # The pattern names the parts, and the marker lies in their folder.
        pattern, uri = pattern if pattern.endswith("*") else pattern.rpartition("/")[0] + "/", f"{folder}/"
    wanted = ".*".join(map(re.escape, (pattern + "*" * pattern.endswith("/")).split("*")))
    return re.fullmatch(wanted, uri, re.DOTALL) is not None
