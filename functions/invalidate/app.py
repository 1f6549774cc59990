"""Forget fingerprints."""

from changegate.aws.runtime import function
from changegate.filtering.invalidate import invalidate

handler = function(invalidate)
