import re
from pathlib import Path

import pytest

from eafe.features import OPERATORS, PAPER, default_operators

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["recipes.md", "transformer.md"])
def test_the_examples_run(page, tmp_path, monkeypatch, short_searches):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S)
    exec(compile("\n".join(blocks), page, "exec"), names := {})
    assert names["wide"].shape[1] > names["X"].shape[1]


def test_the_table_of_operators_is_complete_and_true():
    page = (DOCS / "recipes.md").read_text("utf-8")
    rows = re.findall(r"^\| (.*?) \|.*\| (both|paper|default|neither) \|$", page, re.M)
    listed = {name: preset for names, preset in rows for name in re.findall(r"\w+", names)}
    presets = ["neither", "paper", "default", "both"]
    default = default_operators()
    assert listed == {name: presets[(name in PAPER) + 2 * (name in default)] for name in OPERATORS}
