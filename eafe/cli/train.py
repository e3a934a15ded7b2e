"""`eafe train`: start or resume a run. The folder is claimed before anything slow is imported."""

import time
from pathlib import Path
from typing import Any

from eafe.cli.parser import DEFAULT_DATA, flag, train_command
from eafe.cli.signals import StopRequest
from eafe.errors import InputError
from eafe.runs.folder import RunFolder, latest_run, new_run

# These say where things are and how many threads to use, so a resumed run may change them.
_FREE = ("data", "jobs", "modules")


def train(
    run_dir: Path | None = None, resume: bool = False, executor: str | None = None, **given: Any
) -> int:
    """Run a search to its end or to a signal, and return the exit status.

    The cluster's address is not stored: only the command line may send the table anywhere.
    """
    started = time.monotonic()
    if "data" in given and (path := Path(given["data"]).expanduser()).is_file():
        given["data"] = str(path.absolute())
    if resume and run_dir is None:
        run_dir = latest_run()
    folder = RunFolder(run_dir) if run_dir else new_run(Path(given.get("data", DEFAULT_DATA)))
    # A run killed in its first moments has stored nothing. Its whole command starts it again.
    resume = resume and (folder.settings.exists() or not given.keys() - {"jobs", "modules"})
    with StopRequest() as stop, folder.resumed() if resume else folder.started(given):
        arguments = _as_stored(folder, given) if resume else given
        from eafe.cli.run import run

        stopped = run(folder, arguments, train_command(arguments), stop, started, executor)
    return 128 + stop.signal if stopped else 0


def _as_stored(folder: RunFolder, given: dict[str, Any]) -> dict[str, Any]:
    stored = folder.arguments()
    # Code is only ever run because the command line says so, never because a stored file does.
    if "modules" in stored and "modules" not in given:
        raise InputError(f"Pass --import again: this run was started with {stored['modules']}.")
    for name, value in given.items():
        if name not in _FREE and stored.get(name, value) != value:
            raise InputError(
                f"{folder.path} was started with {flag(name)} {stored[name]}, not {value}. "
                "A resumed run keeps its settings."
            )
    return stored | given
