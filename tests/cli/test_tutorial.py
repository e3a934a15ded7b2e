import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_tutorial_runs_from_a_file_to_a_saved_pipeline_that_scores_a_row(eafe, short_searches):
    text, names = (DOCS / "tutorial.md").read_text("utf-8"), {}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(code, names)
            continue
        for program, *words in map(shlex.split, code.splitlines()):
            assert program == "eafe"
            eafe(*words)
    assert Path("pipeline.joblib").exists()
    # The tutorial's houses cost 3,000 a square metre in the centre, less 1,500 a year of age.
    assert 0.85 < names["price"] / (3000 * 12 * 9 - 1500 * 20) < 1.15
