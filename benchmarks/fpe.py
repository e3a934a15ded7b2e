"""How well both FPE models do on table families that they were not trained on."""

import argparse
import tempfile
from pathlib import Path

from eafe.fpe.pretrain import pretrain
from eafe.numerics.threads import thread_count


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("folder", type=Path, help="tables, with an index.csv that has `family`")
    with tempfile.TemporaryDirectory() as output:
        pretrain(command.parse_args().folder, Path(output), n_threads=thread_count(-1))


if __name__ == "__main__":
    main()
