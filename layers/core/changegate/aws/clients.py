"""AWS clients, made on first use, and AWS's failures as ours."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from changegate.errors import UnavailableError
from changegate.ports import THREADS

_CONFIG = Config(
    max_pool_connections=THREADS,
    retries={"mode": "standard", "total_max_attempts": 6},
    connect_timeout=5,
    read_timeout=60,
    tcp_keepalive=True,
    parameter_validation=False,
)
# Optional checksums would have to be carried through every part of a multipart upload; TLS already guards the bytes.
_S3_CONFIG = Config(signature_version="s3v4", request_checksum_calculation="when_required")
# Otherwise presigned addresses name S3's global host, which redirects while a bucket is new, and a PUT does not follow.
_REGIONAL_HOSTS = Config(s3={"addressing_style": "virtual"})


class Clients:
    def __init__(self) -> None:
        self.session = botocore.session.Session()  # boto3 would add only what is not used here, and slow cold starts.
        self._made: dict[str, Any] = {}
        self._lock = threading.Lock()  # Clients may be shared between threads, but not made in two at once.

    def __getitem__(self, service: str) -> Any:
        with self._lock:
            if service not in self._made:
                config = _CONFIG.merge(_S3_CONFIG) if service == "s3" else _CONFIG
                if service == "s3" and not any(name.startswith("AWS_ENDPOINT_URL") for name in os.environ):
                    config = config.merge(_REGIONAL_HOSTS)
                self._made[service] = self.session.create_client(service, config=config)
            return self._made[service]


def code_of(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


@contextmanager
def translated() -> Iterator[None]:
    """AWS's own message is left out, since it may quote what was sent."""
    try:
        yield
    except ClientError as error:
        raise UnavailableError(f"AWS answered {error.operation_name} with {code_of(error)}. Retry.") from None
    except BotoCoreError as error:
        raise UnavailableError(f"AWS could not be reached ({type(error).__name__}). Retry.") from None


def backoff(what: str, attempts: int = 12) -> Iterator[None]:
    """Paces the repeats of a batch that AWS handled only in part, and gives up after about half a minute."""
    import random
    import time

    for attempt in range(attempts):
        yield
        time.sleep(random.uniform(0.5, 1) * min(8, 0.025 * 2**attempt))
    raise UnavailableError(f"AWS kept turning away part of a batch of {what}. Retry.")
