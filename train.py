"""Search a table for new features: the same as `eafe train`. Try --help."""

import sys

from eafe.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
