"""Fixtures for every test. None of them can reach AWS."""

from dataclasses import replace

import pytest

from changegate.local import embedded
from tests.support.gate import Gate, ManualClock


@pytest.fixture(autouse=True)
def no_real_aws(monkeypatch):
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def ports(tmp_path):
    """The embedded adapters, on an empty state."""
    return embedded(tmp_path / "state")


@pytest.fixture
def gate(ports):
    """A collection on the embedded adapters, with a clock that the test moves."""
    return Gate(replace(ports, clock=ManualClock()))
