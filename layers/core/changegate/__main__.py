"""`python -m changegate`."""

import sys

from changegate.cli import main

sys.exit(main())
