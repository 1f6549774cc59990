"""Pass on only the records that changed."""

from changegate.aws.filter_function import on_event
from changegate.aws.runtime import function

handler = function(on_event)
