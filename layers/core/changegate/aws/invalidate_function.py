"""The events that reach the invalidate function, which also shows collections and jobs."""

from typing import Any

from changegate.aws.deployment import Deployment
from changegate.aws.http import Request
from changegate.filtering.invalidate import invalidate
from changegate.options import Name, Options, parse


class CollectionsQuery(Options, frozen=True, kw_only=True):
    master_key: Name | None = None


class JobQuery(Options, frozen=True, kw_only=True):
    execution: str


def on_event(deployment: Deployment, event: Any) -> Any:
    return invalidate(deployment.ports, event)


def post_invalidate(deployment: Deployment, request: Request) -> Any:
    return invalidate(deployment.ports, request.json())


def get_collections(deployment: Deployment, request: Request) -> Any:
    from changegate.filtering.status import status

    return status(deployment.ports, parse(request.query, CollectionsQuery).master_key)


def get_job(deployment: Deployment, request: Request) -> Any:
    return deployment.machines.answer(parse(request.query, JobQuery).execution)
