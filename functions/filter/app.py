"""Pass on only the records that changed."""

from changegate.aws.filter_function import on_event, post_filter
from changegate.aws.runtime import Handler

handler = Handler(on_event, {"POST /filter": post_filter})
