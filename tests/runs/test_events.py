import html
import re
import subprocess
import sys
import time
import weakref

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.plugins.hparams import metadata

from eafe.data import make_table
from eafe.runs.checkpoint import Checkpoint, flat_settings
from eafe.runs.events import EventFile
from eafe.runs.folder import RunFolder
from eafe.runs.recorder import Recorder
from eafe.search.pipeline import find_features
from eafe.search.settings import Settings


def read(path):
    return EventAccumulator(str(path), {"tensors": 0}, purge_orphaned_data=False).Reload()


def texts(events, tag):
    return [each.tensor_proto.string_val[0].decode() for each in events.Tensors(tag)]


@pytest.mark.parametrize(("preset", "n_searches"), [("default", 8), ("paper", 1)])
def test_every_figure_of_every_epoch_reads_back(tmp_path, customers, preset, n_searches):
    logs = {}

    class Listening(Recorder):
        def on_epoch(self, search, epoch, log, state):
            logs.setdefault(search, {})[epoch] = log
            super().on_epoch(search, epoch, log, state)

    options = {"rounds": 1, "stage1_epochs": 2, "stage2_epochs": 2, "batch_size": 4}
    settings, folder = Settings(preset=preset, seed=5, options=options), RunFolder(tmp_path)
    checkpoint = Checkpoint("", flat_settings(settings))
    recorder = Listening(folder, checkpoint, lambda: False, lambda *_: None)
    result = find_features(make_table(*customers(200)), settings, recorder)
    recorder.finish(result)

    assert len(list(tmp_path.rglob("events.*"))) == len(logs) == n_searches
    for search, epochs in logs.items():
        events = read(folder.events(search).parent)
        assert [each.value for each in events.Scalars("charts/stage")] == [1, 1, 2, 2]
        for tag in {tag for log in epochs.values() for tag in log} - {"formulas"}:
            given = [(step, np.float32(log[tag])) for step, log in epochs.items() if tag in log]
            assert [(each.step, each.value) for each in events.Scalars(tag)] == given
        assert all(x in texts(events, "formulas")[-1] for x in epochs[4]["formulas"].splitlines())

    events = read(tmp_path)
    content = events.SummaryMetadata(metadata.SESSION_START_INFO_TAG).plugin_data.content
    hparams = metadata.parse_session_start_info_plugin_data(content).hparams
    assert (hparams["preset"].string_value, hparams["seed"].number_value) == (preset, 5)
    assert hparams["batch_size"].number_value == 4
    assert result.verdict in texts(events, "result/verdict")[0]
    held_out = "result/held_out_gain" in events.Tags()["scalars"]
    assert held_out == (preset == "default")


def test_text_is_not_rendered_as_markdown_or_html(tmp_path):
    text = "`a_b_` * *c*\n\n```\n<img src=x>\n[link](x)\n# title\n[x]: y\n| a |\n|---|\n&amp;"
    events = EventFile(tmp_path / "events.out.tfevents.eafe")
    events.add(1, {"formulas": text})
    events.add(2, {"formulas": text})
    events.flush()
    (stored,) = texts(read(tmp_path), "formulas")
    page = markdown_to_safe_html(stored)
    assert re.findall(r"<(\w+)", page) == ["pre", "code"]
    assert html.unescape(re.sub("<.*?>", "", page)).strip() == text


def test_it_saves_once_a_second_and_holds_only_the_last_state(tmp_path, monkeypatch):
    now, saved, states = 100.0, [], []
    monkeypatch.setattr(time, "monotonic", lambda: now)
    monkeypatch.setattr(Checkpoint, "save", lambda *_: saved.append(now))
    recorder = Recorder(RunFolder(tmp_path), Checkpoint("", {}), lambda: False, lambda *_: None)
    for epoch in range(1, 25):
        weights = np.zeros(3)
        states.append(weakref.ref(weights))
        recorder.on_epoch(0, epoch, {"charts/progress": 0.5}, {"weights": weights}.copy)
        now += 0.125
    assert saved == [100, 101, 102]
    assert sum(each() is not None for each in states) == 1


def test_the_layer_loads_without_torch():
    code = "import sys, eafe.runs.recorder, eafe.runs.report; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
