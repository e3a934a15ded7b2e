import json
import shlex
import time
from dataclasses import fields
from pathlib import Path

import numba
import pandas as pd
import pytest

import eafe.cli.run as running
from eafe import FeatureEngineer, Recipe, read_table
from eafe.agents.methods import METHODS
from eafe.cli import main
from eafe.cli.console import Progress
from eafe.cli.inputs import load_table
from eafe.cli.parser import flag, make_parser, train_command
from eafe.data import BUNDLED
from eafe.runs.checkpoint import Checkpoint

OPERATORS = """
from eafe import Operator, register_operator
register_operator(Operator("my_power", lambda x: x**3))
"""


def result(folder="run"):
    return json.loads(Path(folder, "result.json").read_text("utf-8"))


def parsed(*words):
    arguments = vars(make_parser().parse_args(["train", *map(str, words)]))
    del arguments["command"]
    return arguments


def test_a_run_shows_its_table_and_result_and_fills_its_folder(eafe, train):
    shown = eafe(*train)
    assert "240 rows, regression of 'risk'" in shown.out
    assert "category: 'city'" in shown.out
    assert "date: 'joined', 'paid'" in shown.out
    assert "100%" in shown.err
    features = Recipe.load("run/recipe.json").features
    assert features
    assert all(each in shown.out for each in features)
    assert result()["verdict"] in shown.out
    for gain in result()["held_out"]["gains"]:
        (row,) = (x for x in shown.out.splitlines() if x.startswith(f"  {gain['model']} "))
        assert row.split()[1:3] == [f"{gain['baseline']:.4f}", f"{gain['score']:.4f}"]
    assert shown.out.endswith("tensorboard --logdir run\n")
    assert {"settings.json", "checkpoint.npz", "report.html"} < {
        x.name for x in Path("run").iterdir()
    }


def test_the_command_line_and_the_transformer_agree(eafe, train, data):
    eafe(*train, "--seed", 3)
    frame = read_table(data)
    options = {"rounds": 1, "stage1_epochs": 2, "stage2_epochs": 1}
    engineer = FeatureEngineer(random_state=3, repeats=1, options=options)
    engineer.fit(frame.drop(columns="risk"), frame["risk"]).recipe_.save("fitted.json")
    assert Path("fitted.json").read_bytes() == Path("run/recipe.json").read_bytes()


def test_with_no_table_named_it_uses_breast_cancer_and_a_new_folder_each_time(eafe, brief):
    for _ in range(2):
        shown = eafe("train", *brief)
    assert shown.out.startswith("breast_cancer: 569 rows, classification")
    assert shown.out.endswith("tensorboard --logdir runs\n")
    assert len(list(Path("runs").glob("*/recipe.json"))) == 2


def test_the_paper_preset_labels_its_score_as_a_search_score(eafe, train):
    shown = eafe(*train, "--preset", "paper", "--batch-size", 2)
    assert "Search score" in shown.out
    assert "not a held-out score" in shown.out
    assert "error removed" not in shown.out


def test_a_leak_and_a_missing_value_code_are_named(eafe, train, data):
    frame = pd.read_csv(data)
    frame["copy"] = 2 * frame["risk"]
    frame.loc[:20, "weight"] = -999
    frame.to_csv("leaky.csv", index=False)
    shown = eafe(*train, "--data", "leaky.csv").out
    assert "Likely leak: 'copy'" in shown
    assert "--missing weight=-999" in shown


def test_options_change_how_the_table_is_read(data):
    frame = pd.read_csv(data).assign(shop=lambda x: x.index % 40)
    frame.loc[:4, "risk"], frame.loc[5:9, "height"], frame.loc[5:9, "weight"] = -1, 99, 99
    frame.to_csv("coded.csv", index=False)
    options = "--type visits=category --drop income --missing -1 --missing height=99"
    options += " --group shop --time joined --drop joined --task regression"
    table, _ = load_table(parsed("--data", "coded.csv", "--target", "risk", *options.split()))
    kinds = {each.name: each.kind for each in table.columns}
    assert kinds["visits"] == "category"
    assert [each.name for each in table.unused] == ["income", "joined", "shop"]
    assert table.unlabelled == 5
    values = pd.DataFrame(table.values.T, columns=list(kinds))
    assert values[["height", "weight"]].isna().sum().tolist() == [5, 0]
    assert len(set(table.groups)) == 40
    assert (pd.Series(table.times).rank() == frame["joined"][5:].rank().to_numpy()).all()


def test_an_ambiguous_date_is_refused_until_the_option_settles_it(refused):
    days = [f"{day:02}/{month:02}/2024" for day in (1, 2, 3) for month in range(4, 10)]
    pd.DataFrame({"day": days, "y": range(18)}).to_csv("days.csv", index=False)
    assert "--dayfirst" in refused("train", "--data", "days.csv", "--target", "y")
    for option, step in (("--dayfirst", 30), ("--monthfirst", 1)):
        table, _ = load_table(parsed("--data", "days.csv", "--target", "y", option))
        assert table.values[0, 1] - table.values[0, 0] == step


def test_the_search_options_reach_the_search(eafe, train, data):
    frame = pd.read_csv(data)[["weight", "height", "visits"]]
    frame.assign(risk=frame["weight"] * frame["visits"]).to_csv("product.csv", index=False)
    options = (
        "--data product.csv --model linear --metric r2 --max-features 2 --operators divide,multiply"
    )
    eafe(*train, *options.split(), "--max-order", 1, "--no-share-weights")
    assert result()["metric"] == "r2"
    assert [each["model"] for each in result()["held_out"]["gains"]] == ["linear"]
    features = Recipe.load("run/recipe.json").features
    assert 1 <= len(features) <= 2
    assert {(x.name, x.order) for x in features} <= {("divide", 1), ("multiply", 1)}


@pytest.mark.parametrize("name", METHODS)
def test_every_setting_of_a_method_has_an_option(name):
    settings = METHODS[name].default
    values = {x.name: getattr(settings, x.name) for x in fields(settings) if x.name != "operators"}
    given = {key: value for key, value in values.items() if value is not None}
    assert parsed(*shlex.split(train_command(given))[2:]) == given
    assert all(key in parsed(flag(key), 2) for key in values.keys() - given.keys())


def test_the_stored_command_repeats_the_run(eafe, train):
    eafe(*train, "--missing", "-200", "--drop", "income", "--monthfirst", "--lam", 0.5)
    eafe(*shlex.split(result()["command"])[1:], "--run-dir", "again")
    assert Path("again/recipe.json").read_bytes() == Path("run/recipe.json").read_bytes()


def test_imported_operators_are_searched_and_never_imported_unasked(eafe, refused, train):
    Path("mine.py").write_text(OPERATORS)
    eafe(*train, "--import", "mine.py", "--operators", "my_power,divide")
    assert b"operators/my_power" in Path("run/events.out.tfevents.eafe").read_bytes()
    assert "--import" in refused("train", "--resume", "--run-dir", "run")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--data absent.csv", "no file 'absent.csv'"),
        ("--target rsik", "Did you mean 'risk'"),
        ("--data constant.csv", "constant"),
        ("--data short.csv", "at least 10 rows"),
        ("--drop cty", "Did you mean 'city'"),
        ("--drop risk", "is the target"),
        ("--group shop", "no column 'shop'"),
        ("--type city", "COLUMN=KIND"),
        ("--missing wieght=0", "Did you mean 'weight'"),
        ("--metric auc", "not a regression metric"),
        ("--operators nothing", "nothing"),
        ("--gamma 2", "gamma must be at most 1"),
        ("--device abacus", "abacus"),
        ("--time-budget 0", "time budget"),
        ("--import no_such_module", "no_such_module"),
        ("--run-dir short.csv/run", "Not a directory"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_run(refused, train, data, options, cause):
    frame = pd.read_csv(data)
    frame.assign(risk=1).to_csv("constant.csv", index=False)
    frame.head(4).to_csv("short.csv", index=False)
    assert cause in refused(*train, *options.split())
    assert not Path("run").exists()


def test_a_file_needs_a_target(refused, data):
    assert "--target: 'weight'" in refused("train", "--data", data)
    assert not any(Path("runs").iterdir())


@pytest.mark.parametrize(
    "words", ["train --sede 1", "pretrain-fpe . --size 0", "pretrain-fpe . --hash md5"]
)
def test_a_bad_option_gets_one_line(capsys, words):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert capsys.readouterr().err.count("\n") == 1


def test_a_run_never_overwrites_another_or_its_input(eafe, refused, train, data):
    eafe(*train)
    before = {path: path.read_bytes() for path in Path("run").glob("*.*")}
    assert "--resume" in refused(*train, "--seed", 1)
    assert {path: path.read_bytes() for path in before} == before
    Path("report.html").write_bytes(data.read_bytes())
    assert "report.html" in refused(*train, "--data", "report.html", "--run-dir", ".")
    assert Path("report.html").read_bytes() == data.read_bytes()


def test_the_time_budget_ends_a_long_search_and_counts_the_start(eafe, train, monkeypatch):
    clock, read = time.monotonic, running.load_table

    def read_for_a_minute(arguments):
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 60)
        return read(arguments)

    eafe(*train, "--rounds", 10**6, "--stage1-epochs", 10**6, "--time-budget", 0.5)
    assert not result()["stopped"]
    monkeypatch.setattr(running, "load_table", read_for_a_minute)
    eafe(*train, "--time-budget", 69, "--no-stretch", "--run-dir", "slow")
    assert Checkpoint.load(Path("slow/checkpoint.npz")).budget <= 10


def test_compiling_is_announced_once(capsys):
    with Progress(1):
        assert numba.njit(lambda x: x + 1)(1) == numba.njit(lambda x: x * 2)(1)
    assert capsys.readouterr().out.count("Compiling") == 1


def test_help_imports_nothing_heavy(spawn):
    script = Path(__file__).parents[2] / "train.py"
    out, err = spawn("-X", "importtime", script, "--help").communicate()
    assert all(name in out for name in (*BUNDLED, "--stage1-epochs"))
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "pandas", "torch", "numba", "sklearn"}


def test_a_method_that_uses_torch_s_optimisers_exits_quietly(spawn):
    process = spawn("-m", "eafe", "train", "--method", "ppo", "--time-budget", "1")
    out, err = process.communicate()
    assert "Recipe:" in out
    assert "leaked" not in err
