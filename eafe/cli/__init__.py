"""The command line. A command imports what it needs when it runs, so that starting is quick."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from eafe.cli.parser import make_parser
from eafe.errors import InputError
from eafe.memory import collecting_rarely


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    arguments = vars(make_parser().parse_args(argv))
    module, name = arguments.pop("command").split(":")
    # Like Ctrl-C, SIGTERM should unwind, so that no half-written file is left behind.
    handler = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    atexit.register(_skip_last_collection)
    try:
        with collecting_rarely():
            return getattr(import_module(f"eafe.cli.{module}"), name)(**arguments) or 0
    except (InputError, OSError) as error:
        print("eafe: error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, handler)


def _skip_last_collection() -> None:
    """Walking the objects of torch and numba at exit takes about a second."""
    if "triton" not in sys.modules:  # torch.optim loads it, and it lists what is left as leaks.
        gc.freeze()
