import json
import math
from pathlib import Path

import numpy as np
import pytest

from eafe import InputError
from eafe.runs import checkpoint
from eafe.runs.checkpoint import Checkpoint

STORED = Path(__file__).parent / "stored" / "checkpoint.npz"


def test_a_stored_checkpoint_still_opens():
    found = Checkpoint.load(STORED)
    (weights,) = found.states["0"].pop("weights")
    np.testing.assert_array_equal(weights, np.float32([[0, 1, 2], [3, 4, 5]]), strict=True)
    state = {"best": ["a + b"], "rng": 2**100, "error": math.inf}
    assert found == Checkpoint("abc", {"seed": 0}, 2.5, {"0": state}, {"0": 40})


def test_nested_values_and_arrays_come_back_exactly(tmp_path):
    arrays = [np.array([True, False]), np.empty((0, 3), np.uint8), np.array([0.1, np.nan])[::-1]]
    state = {"a": [{"b": arrays}], "number": np.float32(0.1), "count": np.int64(3), "none": None}
    Checkpoint("", {}, states={"0": state}).save(tmp_path / "c.npz")
    found = Checkpoint.load(tmp_path / "c.npz").states["0"]
    for ours, theirs in zip(arrays, found.pop("a")[0]["b"], strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert found == {"number": float(np.float32(0.1)), "count": 3, "none": None}


def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path):
    content, path = STORED.read_bytes(), tmp_path / "c.npz"
    for size in range(0, len(content), 37):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match="damaged"):
            Checkpoint.load(path)
    for i in range(0, len(content), 3):
        path.write_bytes(content[:i] + bytes([content[i] ^ 0x41]) + content[i + 1 :])
        try:
            found = Checkpoint.load(path)
        except InputError:
            continue
        assert repr(found) == repr(Checkpoint.load(STORED))


def test_a_newer_format_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "VERSION", 99)
        Checkpoint("", {}).save(tmp_path / "c.npz")
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        Checkpoint.load(tmp_path / "c.npz")


def test_loading_runs_no_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    text = json.dumps({"states": {"0": {checkpoint._ARRAY: "array_0"}}}).encode()
    np.savez(tmp_path / "c.npz", json=np.frombuffer(text, np.uint8), array_0=np.array([Touches()]))
    with pytest.raises(InputError, match="damaged"):
        Checkpoint.load(tmp_path / "c.npz")
    assert not (tmp_path / "ran").exists()


def test_a_failed_write_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("No space left on device")

    Checkpoint("old", {}).save(tmp_path / "c.npz")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        Checkpoint("new", {}).save(tmp_path / "c.npz")
    assert Checkpoint.load(tmp_path / "c.npz").data == "old"
    assert len(list(tmp_path.iterdir())) == 1
