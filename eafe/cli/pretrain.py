"""The commands that train, on a folder of tables, the models that ship in the package."""

from pathlib import Path
from typing import Any

from eafe.cli.outputs import check_free
from eafe.numerics.threads import thread_count


def fpe(folder: Path, output: Path = Path("runs/fpe"), **options: Any) -> None:
    """`eafe pretrain-fpe`."""
    from eafe.fpe.pretrain import pretrain

    pretrain(folder, output, n_threads=thread_count(-1), **options)


def policy(folder: Path, output: Path, seed: int = 0) -> None:
    """`eafe pretrain-policy`."""
    from eafe.agents.pretrain import pretrain_policy

    pretrain_policy(folder, check_free(output), seed=seed)


def graph(folder: Path, output: Path, seed: int = 0) -> None:
    """`eafe pretrain-ttg`."""
    from eafe.agents.graph.pretrain import pretrain_graph

    pretrain_graph(folder, check_free(output), seed=seed)
