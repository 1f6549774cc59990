"""The stack's resources, as a function's environment names them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from changegate.aws.blobs import S3Blobs
from changegate.aws.clients import Clients
from changegate.aws.executions import Machines
from changegate.aws.queues import SqsQueues
from changegate.aws.table import DynamoTable
from changegate.ports import Ports


@dataclass(frozen=True, kw_only=True)
class Deployment:
    ports: Ports
    blobs: S3Blobs
    machines: Machines


def deployment_of(environment: Mapping[str, str], clients: Clients) -> Deployment:
    """Only BUCKET_NAME is needed by every function."""
    queues = {kind: environment.get(f"{kind.upper()}_QUEUE_URL", "") for kind in ("created", "updated", "deleted")}
    blobs = S3Blobs(clients, environment["BUCKET_NAME"], [*_prefixes(environment.get("ALLOWED_SOURCE_ARNS", ""))])
    machines = Machines(
        clients=clients,
        distributed=environment.get("STATE_MACHINE_ARN"),
        background=environment.get("BACKGROUND_MACHINE_ARN"),
        execution_prefix=environment.get("EXECUTION_ARN_PREFIX"),
    )
    ports = Ports(
        table=DynamoTable(clients, environment.get("TABLE_NAME", "")),
        blobs=blobs,
        queues=SqsQueues(clients),
        queue_addresses=queues,
        allowed_queues=[*_queue_patterns(environment.get("ALLOWED_QUEUE_ARNS", ""), queues["created"])],
        state_machine=machines.distributed or "the stack's distributed state machine",
    )
    return Deployment(ports=ports, blobs=blobs, machines=machines)


def _prefixes(arns: str) -> Iterator[str]:
    """A bucket's own ARN is there for IAM and EventBridge, and allows no object."""
    for arn in arns.split(","):
        if "/" in arn:
            yield f"s3://{arn.split(':', 5)[5].removesuffix('*')}"


def _queue_patterns(arns: str, own_queue_url: str) -> Iterator[str]:
    endpoint = own_queue_url.rsplit("/", 2)[0]
    for arn in filter(None, arns.split(",")):
        *_, account, name = arn.split(":")
        yield f"{endpoint}/{account}/{name}"
