"""Forget fingerprints, and show collections and jobs."""

from changegate.aws.invalidate_function import get_collections, get_job, on_event, post_invalidate
from changegate.aws.runtime import Handler

handler = Handler(
    on_event, {"POST /invalidate": post_invalidate, "GET /collections": get_collections, "GET /jobs": get_job}
)
