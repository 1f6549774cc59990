"""Pass on only the records that changed: `filter`, `invalidate`, `status` and `compare`."""

from typing import TYPE_CHECKING, Any

from changegate.errors import ChangegateError

if TYPE_CHECKING:
    from changegate.api import Comparison, compare, filter, invalidate, status

__all__ = ["ChangegateError", "Comparison", "compare", "filter", "invalidate", "status"]


def __getattr__(name: str) -> Any:
    """The API is loaded on first use, so that a Lambda function's cold start does not pay for it."""
    if name not in __all__:
        raise AttributeError(name)
    from changegate import api

    return getattr(api, name)
