"""`python -m eafe`: the same as `eafe`."""

import sys

from eafe.cli import main

if __name__ == "__main__":
    sys.exit(main())
