"""The `changegate` command."""

import os
import sys
from collections.abc import Sequence

from changegate.cli.arguments import parser
from changegate.errors import ChangegateError, LimitError

FAILED = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """0 on success, 1 if compare found differences, 2 on any error."""
    given = parser().parse_args(arguments)
    # NumPy is used for sorting only, and starting its linear algebra threads is a third of its import time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from changegate.cli import commands

    try:
        return int(getattr(commands, given.command)(given))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the final flush would fail as well.
        return FAILED
    except (ChangegateError, OSError) as error:
        print(error, file=sys.stderr)
        return FAILED
    except MemoryError:
        print(LimitError("memory ran out. Allow more, or split the files."), file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        return 130
    except Exception:
        sys.excepthook(*sys.exc_info())  # Python's own exit code would be 1, which means "differences".
        return FAILED
