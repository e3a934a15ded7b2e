"""One run in its folder: read the table, search, save, and tell the user."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any

from eafe.agents.methods import get_method
from eafe.cli import console
from eafe.cli.inputs import import_operators, load_table
from eafe.cli.parser import DEFAULT_DATA, option_names
from eafe.files import atomic
from eafe.runs.checkpoint import Checkpoint, digest, flat_settings
from eafe.runs.folder import RunFolder
from eafe.runs.recorder import Recorder
from eafe.runs.report import write_report
from eafe.runs.summary import Subject
from eafe.search.pipeline import find_features, n_searches
from eafe.search.settings import Settings

# A budget holds within 10% plus 2 seconds. Start-up may use this much of that allowance, so that
# a budget of a few seconds still buys a search.
_FREE_SECONDS = 1.0


def run(
    folder: RunFolder,
    arguments: Mapping[str, Any],
    command: str,
    should_stop: Callable[[], bool],
    started: float,
    executor: str | None,
) -> bool:
    """Fill the folder, and return whether the run was stopped early."""
    import_operators(arguments.get("modules", ()))
    settings = _settings({**arguments, "executor": executor})
    table, target = load_table(arguments)
    data = arguments.get("data", DEFAULT_DATA)
    subject = Subject(table, data, target, arguments.get("group"), arguments.get("time"))
    checkpoint = Checkpoint(digest(table), flat_settings(settings))
    if folder.checkpoint.exists():
        checkpoint = checkpoint.resume_from(folder.checkpoint)
        if verdict := folder.verdict():
            console.say(f"{folder.path} is finished already. {verdict}")
            return False
    if arguments != folder.arguments():  # Such as the new place of a file that has moved.
        folder.store(arguments)
    console.show_table(subject)

    get_method(settings.method).load()
    if budget := settings.time_budget:
        left = budget - max(time.monotonic() - started - _FREE_SECONDS, 0)
        # The budget decides how many rows are searched, so a resumed run needs the same one.
        checkpoint.budget = checkpoint.budget or max(left, budget / 20)
    settings = replace(settings, time_budget=checkpoint.budget)
    with console.Progress(n_searches(settings)) as progress:
        recorder = Recorder(folder, checkpoint, should_stop, progress.update)
        result = find_features(table, settings, recorder)
        recorder.finish(result)
        if not result.stopped:
            progress.finish()

    result.recipe.save(folder.recipe)
    write_report(folder.report, subject, result, checkpoint.settings, command)
    with atomic(folder.result) as scratch:  # Last, since it marks the run as finished.
        content = {"data": data, "target": target, "command": command} | result.to_dict()
        scratch.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")
    console.show_result(result, folder)
    return result.stopped


def _settings(arguments: Mapping[str, Any]) -> Settings:
    given = {x.name: arguments[x.name] for x in fields(Settings) if x.name in arguments}
    if "operators" in given:
        given["operators"] = tuple(given["operators"].replace(",", " ").split())
    options = {name: arguments[name] for name in option_names() & arguments.keys()}
    return Settings(**given, options=options, n_jobs=arguments.get("jobs", -1))
