"""Compare two datasets."""

from changegate.aws.compare_function import on_event, post_compare, post_files
from changegate.aws.runtime import Handler

handler = Handler(on_event, {"POST /compare": post_compare, "POST /files": post_files})
