"""The main job on an emulated AWS: two uploads go in, and the changes come out of three queues."""

import os
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from changegate.errors import ValidationError

_QUIET = {"POWERTOOLS_LOG_LEVEL": "CRITICAL", "POWERTOOLS_METRICS_DISABLED": "true"}


def run(old: str | None, new: str | None, configuration: dict[str, Any], as_json: bool) -> int:
    """Without files, a made-up catalogue is used."""
    if not all(map(find_spec, ("moto", "flask", "cfnlint"))):
        mend = "Install changegate with its demo extra (pip install '.[demo]' in a clone), or run make demo there."
        raise ValidationError(f"the demo emulates AWS with moto, which is not installed. {mend}")
    if (old is None) != (new is None):
        raise ValidationError("give two files, the older first, or none.")
    with patch.dict(os.environ, _QUIET):
        from changegate.demo.story import tell

        tell([old, new] if old and new else [], configuration, as_json)
    return 0
