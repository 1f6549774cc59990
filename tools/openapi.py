"""The OpenAPI description. Requests come from their models; answers are plain dicts, so they are described here."""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from changegate.aws.compare_function import FileRequest
from changegate.comparing.request import PortsRequest, ReconcileRequest
from changegate.errors import ChangegateError
from changegate.filtering.request import KINDS, ApproveRequest, FilterRequest, InvalidateRequest

Json = dict[str, Any]
_MODELS = (FilterRequest, ApproveRequest, InvalidateRequest, ReconcileRequest, PortsRequest, FileRequest)
_TEXT, _COUNT, _FLAG, _OBJECT = ({"type": name} for name in ("string", "integer", "boolean", "object"))


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}


def _object(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


_PORTS = ("inAOnly", "same", "different", "inBOnly")
_TOTALS = ("sourceRecords", "targetRecords", "matched", "mismatches", "missing", "extra", "duplicates")
_SUMMARY = _object(
    {"masterKey": _TEXT, "runId": _TEXT, "status": {"enum": ["COMPLETED", "DELIVERING", "OPEN", "HELD", "STALE"]}}
    | dict.fromkeys(("received", *KINDS, "unchanged"), _COUNT)
    | {"skipRate": {"type": "number"}},
    dict.fromkeys(("seen", "held", "skipped", "duplicates"), _COUNT)
    | {"rulesChanged": _FLAG, "changedFields": _OBJECT, "unparsedByField": _OBJECT},
)
_ANSWERS = {
    "FilterAnswer": _object(
        {"hasChanges": _FLAG, "summary": _SUMMARY},
        {"created": _list(_OBJECT), "updated": _list(_OBJECT), "deleted": _list(_TEXT), "stop": _FLAG}
        | {f"{name}Uri": _TEXT for name in ("changes", *KINDS)},
    ),
    "HandedOver": _object({"masterKey": _TEXT, "runId": _TEXT, "execution": _TEXT}),
    "InvalidateAnswer": _object({"masterKey": _TEXT, "invalidated": _COUNT}),
    "ReconcileAnswer": _object(
        {
            "briefResult": _object(
                dict.fromkeys(_TOTALS, _COUNT)
                | {"isSuccess": _FLAG, "result": _TEXT, "identical": _FLAG, "mismatchesByField": _OBJECT}
                | {"sourceOnlyFields": _list(_TEXT), "targetOnlyFields": _list(_TEXT)}
            ),
            "detailedResult": _list(
                _object(
                    {"key": _TEXT, "status": {"enum": ["matched", "mismatch", "missing", "extra", "duplicate"]}},
                    {"fields": _OBJECT, "record": _OBJECT, "side": _TEXT},
                )
            ),
        },
        {"truncated": _FLAG, "detailUri": _TEXT, "reportUri": _TEXT, "reportUrl": _TEXT},
    ),
    "PortsAnswer": _object(
        {"counts": _object(dict.fromkeys(_PORTS, _COUNT))}, dict.fromkeys(_PORTS, _list(_OBJECT)) | {"detailUri": _TEXT}
    ),
    "Collection": _object(
        {"masterKey": _TEXT, "records": _COUNT, "idField": _list(_TEXT), "expiresAt": {"type": ["string", "null"]}}
        | {"locked": _FLAG, "undeliveredBytes": _COUNT}
        | {"runs": _list(_object({"runId": _TEXT, "status": _TEXT, "at": _TEXT}))}
    ),
    "FileAnswer": _object({"fileId": _TEXT, "fileUri": _TEXT, "uploadUrl": _TEXT}),
    "Running": _object({"status": {"const": "RUNNING"}, "execution": _TEXT, "statusUrl": _TEXT}),
    "Error": _object(
        {
            "error": _object(
                {"code": {"enum": [kind.code for kind in ChangegateError.__subclasses__()]}, "message": _TEXT}
            )
        }
    ),
}


def _json(description: str, *schemas: Json) -> Json:
    schema = schemas[0] if len(schemas) == 1 else {"anyOf": list(schemas)}
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _operation(name: str, summary: str, answers: list[Json], *, background: bool = False, **more: Any) -> Json:
    responses = {"200": _json("Done.", *answers)}
    if background:
        responses["202"] = _json("Still running: poll statusUrl.", _ref("Running"))
    responses["default"] = {"$ref": "#/components/responses/Refused"}
    return {"operationId": name, "summary": summary, **more, "responses": responses}


def _post(name: str, summary: str, models: list[type], answers: list[Json], *, background: bool = False) -> Json:
    body = _json("The request.", *(_ref(model.__name__) for model in models)) | {"required": True}
    prefer = [{"name": "Prefer", "in": "header", "schema": {"const": "respond-async"}}] * background
    return {"post": _operation(name, summary, answers, background=background, parameters=prefer, requestBody=body)}


def _get(name: str, summary: str, query: str, answers: list[Json], *, job: bool = False) -> Json:
    parameters = [{"name": query, "in": "query", "required": job, "schema": _TEXT}]
    return {"get": _operation(name, summary, answers, background=job, parameters=parameters)}


def document() -> Json:
    _, requests = msgspec.json.schema_components(_MODELS, ref_template="#/components/schemas/{name}")
    filtered = [_ref("FilterAnswer"), _list(_OBJECT), _ref("HandedOver")]
    compared = [_ref("ReconcileAnswer"), _ref("PortsAnswer")]
    collections = [_ref("Collection"), _object({"collections": _list(_ref("Collection"))})]
    statuses = ", ".join(f"{kind.code} ({kind.http_status})" for kind in ChangegateError.__subclasses__())
    signature = {"type": "apiKey", "name": "Authorization", "in": "header", "x-amazon-apigateway-authtype": "awsSigv4"}
    paths = {
        "/filter": _post("filter", "Pass on what changed", [FilterRequest, ApproveRequest], filtered, background=True),
        "/invalidate": _post("invalidate", "Forget fingerprints", [InvalidateRequest], [_ref("InvalidateAnswer")]),
        "/compare": _post("compare", "Compare datasets", [ReconcileRequest, PortsRequest], compared, background=True),
        "/files": _post("createFile", "Get an address to upload to", [FileRequest], [_ref("FileAnswer")]),
        "/collections": _get("getCollections", "Show one collection, or all", "masterKey", collections),
        "/jobs": _get("getJob", "Poll background work", "execution", filtered + compared, job=True),
    }
    described = {
        "openapi": "3.1.0",
        "info": {"title": "changegate", "version": version("changegate")},
        "security": [{"sigv4": []}],
        "paths": paths,
        "components": {
            "schemas": requests | _ANSWERS,
            "responses": {"Refused": _json(statuses, _ref("Error"))},
            "securitySchemes": {"sigv4": signature},
        },
    }
    portable: Json = json.loads(msgspec.json.encode(described), object_hook=_portable)
    return portable


def _portable(schema: Json) -> Json:
    r"""JSON Schema's patterns are JavaScript's, where the end of the text is $ and not \Z."""
    pattern = schema.get("pattern")
    return schema | {"pattern": pattern.replace(r"\Z", "$")} if isinstance(pattern, str) else schema


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(document(), indent=2) + "\n")
