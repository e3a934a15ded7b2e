"""Every torch model on a GPU. These are skipped on a machine without one."""

import hashlib
import json

import numpy as np
import pytest
import torch

from eafe import FeatureEngineer, Recipe
from eafe.agents.base import Job
from eafe.agents.methods import get_method
from eafe.cli import main
from eafe.data import make_table
from eafe.features import parse
from eafe.search.runner import rules_for
from eafe.search.settings import Settings

GPU = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

ROUNDS = {"rounds": 2, "stage1_epochs": 2, "stage2_epochs": 1}
SEQUENCE = {"n_records": 32, "passes": 16, "seeds": 4}
SHORT = {
    "eafe": ROUNDS,
    "ppo": ROUNDS | {"minibatches": 2, "passes": 1},
    "grfg": {"episodes": 4, "max_steps": 3},
    "gpt-ft": SEQUENCE,
    "moat": SEQUENCE,
}
every_method = pytest.mark.parametrize("method", SHORT)
both_presets = pytest.mark.parametrize("preset", ["default", "paper"])


@pytest.fixture(scope="module")
def build(customers):
    table = make_table(*customers(200))

    def build(method, device, preset="default", **options):
        settings = Settings(method, preset, options=SHORT[method] | options, device=device)
        rng = np.random.default_rng(0)
        job = Job(table, rules_for(settings), rng, False, lambda: False, device=device)
        return get_method(method).load()(job, settings.method_settings())

    return build


def finish(search):
    """Run to the end, and return the state of the search and its generator after each epoch."""
    saved = []
    while search.progress < 1:
        search.advance(0)
        saved.append((search.state(), search.job.rng.bit_generator.state))
    return saved


def resume(search, moment):
    state, search.job.rng.bit_generator.state = moment
    search.restore(state)
    return search


def digest(search):
    """Of the whole state. It fails on anything but JSON values and arrays."""
    text = json.dumps(search.state(), default=np.ndarray.tolist, allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


@every_method
@both_presets
def test_a_search_repeats_and_resumes_exactly(build, method, preset):
    whole, again = (build(method, GPU, preset) for _ in range(2))
    saved = finish(whole)
    finish(again)
    assert digest(again) == digest(whole)
    resumed = resume(build(method, GPU, preset), saved[len(saved) // 2])
    finish(resumed)
    assert digest(resumed) == digest(whole)


@every_method
@pytest.mark.parametrize(("first", "second"), [(GPU, "cpu"), ("cpu", GPU)])
def test_a_state_moves_whole_between_devices(build, method, first, second):
    saved = finish(build(method, first))
    stayed, moved = (resume(build(method, x), saved[len(saved) // 2]) for x in (first, second))
    assert digest(moved) == digest(stayed)
    finish(moved)
    assert digest(moved) != digest(stayed)


@pytest.mark.parametrize("method", ["gpt-ft", "moat"])
@pytest.mark.parametrize(("width", "depth"), [(64, 1), (7, 3), (256, 2)])
def test_sequence_models_have_the_cpus_losses_and_gradients(build, method, width, depth):
    sets = [(parse("weight / height"), parse("square(visits)")), (parse("income - visits"),)]
    found = []
    for device in ("cpu", GPU):
        space = build(method, device, collector="none", width=width, depth=depth).space
        losses = space.losses(sets, np.array([1, -1]))
        (gradient,) = torch.autograd.grad(losses.sum(), space.network.flat)
        found.append((losses.detach().cpu(), gradient.cpu() / gradient.abs().max().item()))
        assert space.decode(sets, np.ones(2))
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-3)


@every_method
def test_a_fit_uses_the_gpu_silently_and_alike_on_any_number_of_threads(
    customers, capfd, recwarn, method
):
    def generators():
        return torch.get_rng_state().tolist(), torch.cuda.get_rng_state().tolist()

    def fit(n_jobs):
        options = {"options": SHORT[method], "repeats": 1, "n_jobs": n_jobs, "device": GPU}
        return FeatureEngineer(method=method, **options).fit(*customers(240))

    before = generators()
    torch.cuda.reset_accumulated_memory_stats()
    together, alone = fit(4), fit(1)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > 100
    assert together.result_.curves == alone.result_.curves
    assert together.recipe_.names == alone.recipe_.names
    assert generators() == before
    assert capfd.readouterr() == ("", "")
    assert [str(each.message) for each in recwarn] == []


def test_the_command_line_finds_features(customers, tmp_path):
    X, y = customers(240)
    X.assign(risk=y).to_csv(tmp_path / "customers.csv", index=False)
    data = ["--data", str(tmp_path / "customers.csv"), "--target", "risk"]
    assert main(["train", *data, "--device", GPU, "--run-dir", str(tmp_path / "run")]) == 0
    assert Recipe.load(tmp_path / "run" / "recipe.json").features


def test_a_card_that_is_not_there_is_refused_in_one_line(tmp_path, capsys):
    absent = f"cuda:{torch.cuda.device_count()}"
    assert main(["train", "--device", absent, "--run-dir", str(tmp_path / "run")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert absent in line
