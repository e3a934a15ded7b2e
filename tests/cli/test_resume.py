import json
import shutil
import signal
import time
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from eafe import Recipe
from eafe.cli import main
from eafe.runs import recorder
from eafe.runs.checkpoint import Checkpoint

RESUME = ("train", "--resume", "--run-dir", "run")


@pytest.fixture(scope="module")
def command(data):
    epochs = ["--rounds", "3", "--stage1-epochs", "2", "--repeats", "1"]
    return ["train", "--data", str(data), "--target", "risk", *epochs]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    """A whole run on one thread. Beside it are copies of its folder as a kill could leave it."""
    folder, save = tmp_path_factory.mktemp("unbroken") / "run", Checkpoint.save

    def copy_then_save(checkpoint, path):
        # The worst moment: the events are written, and their checkpoint is not.
        shutil.copytree(folder, folder.with_name(f"at_{len(list(folder.parent.iterdir())):03}"))
        save(checkpoint, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recorder, "_PAUSE_SECONDS", 0)
        patch.setattr(recorder, "_MOST_SHARE", 1e9)
        patch.setattr(Checkpoint, "save", copy_then_save)
        assert main([*command, "--jobs", "1", "--run-dir", str(folder)]) == 0
    assert Recipe.load(folder / "recipe.json").features
    return folder


def broken(unbroken, share):
    moments = sorted(unbroken.parent.glob("at_*"))
    shutil.copytree(moments[round(share * (len(moments) - 1))], "run")


def rewards(folder):
    files = sorted(Path(folder).rglob("events.*"))
    readers = (EventAccumulator(str(x), purge_orphaned_data=False).Reload() for x in files)
    return [[(x.step, x.value) for x in each.Scalars("charts/reward")] for each in readers]


def assert_same_as(unbroken, folder="run"):
    assert Path(folder, "recipe.json").read_bytes() == (unbroken / "recipe.json").read_bytes()
    assert rewards(folder) == rewards(unbroken)


def wait_for(name, process):
    while not Path("run", name).exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


@pytest.mark.parametrize("share", [0, 0.1, 0.6, 1])
def test_a_run_resumes_from_any_moment_with_no_step_logged_twice(eafe, unbroken, share):
    broken(unbroken, share)
    Path("run/.0123abcd.checkpoint.npz").write_bytes(b"half")
    eafe(*RESUME, "--jobs", 2)
    assert_same_as(unbroken)
    assert not list(Path("run").glob(".*.npz"))


def test_resuming_does_not_repeat_the_work_that_is_done(eafe, unbroken, monkeypatch):
    broken(unbroken, 1)
    monkeypatch.setattr(recorder.Recorder, "on_epoch", lambda *_: pytest.fail("searched again"))
    eafe(*RESUME)
    assert_same_as(unbroken)


@pytest.mark.parametrize("moment", ["settings.json", "checkpoint.npz"])
def test_after_kill_9_a_run_resumes_to_the_same_recipe(eafe, spawn, command, unbroken, moment):
    process = spawn("-m", "eafe", *command, "--run-dir", "run", PYTHONHASHSEED="1")
    wait_for(moment, process)
    process.kill()
    process.wait()
    assert not Path("run/result.json").exists()
    eafe(*RESUME)
    assert_same_as(unbroken)


@pytest.mark.parametrize(
    ("number", "moment"),
    [(signal.SIGINT, "settings.json"), (signal.SIGTERM, "checkpoint.npz")],
)
def test_a_signal_leaves_a_recipe_and_a_checkpoint(eafe, spawn, command, unbroken, number, moment):
    process = spawn("-m", "eafe", *command, "--run-dir", "run")
    wait_for(moment, process)
    process.send_signal(number)
    out, err = process.communicate()
    assert process.returncode == 128 + number, err
    assert "--resume --run-dir run" in out
    assert Recipe.load("run/recipe.json").task == "regression"
    assert bool(Checkpoint.load(Path("run/checkpoint.npz")).states) == (moment == "checkpoint.npz")
    assert json.loads(Path("run/result.json").read_bytes())["stopped"]
    eafe(*RESUME)
    assert_same_as(unbroken)


def test_two_live_processes_cannot_share_a_folder(refused, spawn, command):
    process = spawn("-m", "eafe", *command, "--stage1-epochs", "100000", "--run-dir", "run")
    wait_for("settings.json", process)
    assert "Another process" in refused(*RESUME)
    assert "Another process" in refused(*command, "--run-dir", "run")
    assert Path("run/settings.json").exists()


def test_the_recipe_is_the_same_for_any_threads_and_hash_seed(spawn, command, unbroken):
    process = spawn("-m", "eafe", *command, "--jobs", "3", "--run-dir", "run", PYTHONHASHSEED="7")
    assert process.wait() == 0
    assert_same_as(unbroken)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rounds 4", "--rounds 3, not 4"),
        ("--seed 1", "seed 0, not 1"),
        ("--gamma 0.5", "gamma"),
        ("--drop city", "has changed"),
        ("--data edited.csv", "has changed"),
    ],
)
def test_changed_settings_or_data_are_refused(refused, unbroken, data, options, cause):
    broken(unbroken, 0.5)
    Path("edited.csv").write_text(data.read_text().replace(",A,", ",B,", 1))
    before = {path: path.read_bytes() for path in Path("run").glob("*.*")}
    assert cause in refused(*RESUME, *options.split())
    assert {path: path.read_bytes() for path in Path("run").glob("*.*")} == before


def test_the_whole_command_may_be_repeated_and_the_file_may_move(eafe, command, unbroken, data):
    broken(unbroken, 0.9)
    shutil.copy(data, "moved.csv")
    eafe(*command, *RESUME[1:], "--data", "moved.csv")
    assert_same_as(unbroken)


def test_with_no_folder_named_the_latest_run_resumes(eafe, refused, unbroken):
    assert "no run" in refused("train", "--resume")
    assert "no run" in refused(*RESUME)
    broken(unbroken, 0.9)
    shutil.copytree(unbroken, "runs/older")
    Path("run").rename("runs/newer")
    Path("runs/newer/settings.json").touch()
    eafe("train", "--resume")
    assert_same_as(unbroken, "runs/newer")
    written = Path("runs/newer/recipe.json").stat().st_mtime_ns
    assert "finished already" in eafe("train", "--resume").out
    assert Path("runs/newer/recipe.json").stat().st_mtime_ns == written


def test_a_command_that_stored_nothing_before_it_was_killed_starts_again(eafe, train):
    eafe(*train, "--resume")
    assert Recipe.load("run/recipe.json").task == "regression"
