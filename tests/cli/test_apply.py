import csv
import gzip
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from eafe import Recipe
from eafe.cli import apply
from eafe.data import files, make_table
from eafe.features import call, column

APPLY = ("apply", "recipe.json")


def rows(path, separator=","):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_each_format_holds_exactly_what_transform_gives(eafe, recipe, customers, name):
    X, _ = customers(50, seed=1)
    X[X.columns[::-1]].to_csv("new.csv", index=False)
    assert "rows: 50, new columns: 3" in eafe(*APPLY, "new.csv", "--output", name).out
    if name.endswith("parquet"):
        wide = pd.read_parquet(name)
    else:
        wide = pd.read_csv(name, sep="\t" if "tsv" in name else ",")
    assert list(wide) == [*X.columns[::-1], *recipe.names]
    names = list(recipe.names)
    np.testing.assert_array_equal(wide[names], recipe.transform(X)[names])


def test_input_cells_stay_as_they_were(eafe, refused, recipe):
    lines = [
        "zip,note,weight,height,city,joined,paid,,zip,income,visits",
        '00123,"say ""a, b""\nand go",80.50,1.8e0, A ,2020-01-01,2020-02-01,,1.10,1000,+3',
        "NA,-,,?,né,,2020-02-01,x,12345678901234567890,,",
    ]
    Path("new.csv").write_text("\n".join(lines), "utf-8")
    eafe(*APPLY, "new.csv", "--output", "out.csv")
    assert [row[:11] for row in rows("out.csv")] == rows("new.csv")
    assert all(line + "," in Path("out.csv").read_text("utf-8") for line in lines)
    assert "two columns named 'zip'" in refused(*APPLY, "new.csv", "--output", "out.parquet")


def test_parquet_keeps_its_types(eafe, recipe, customers):
    X, _ = customers(20)
    big = pd.array([2**62 + 1, None] * 10, "Int64")
    X = X.assign(big=big, tags=[[1, 2]] * 20, city=X["city"].astype("category"))
    X.assign(wait=X["paid"] - X["joined"]).to_parquet("new.parquet")
    eafe(*APPLY, "new.parquet", "--output", "out.parquet")
    given = pq.read_table("new.parquet")
    assert pq.read_table("out.parquet").select(given.column_names).equals(given)
    eafe(*APPLY, "new.parquet", "--output", "out.csv")
    first, second = rows("out.csv")[1:3]
    assert first[7:9] == [str(2**62 + 1), "[1, 2]"]
    assert pd.Timedelta(first[9]) == X["paid"][0] - X["joined"][0]
    assert second[7] == ""


def test_a_workbook_keeps_its_cells(eafe, recipe, customers, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_CELLS", 40)
    X, _ = customers(20)
    X.loc[0, "joined"] = datetime(2020, 1, 1)
    X.assign(mixed=[1] * 19 + ["007"]).to_excel("new.xlsx", index=False)
    eafe(*APPLY, "new.xlsx", "--output", "out.parquet")
    wide = pd.read_parquet("out.parquet")
    assert wide["mixed"].tolist() == ["1"] * 19 + ["007"]
    pd.testing.assert_frame_equal(wide[list(X)], X, check_dtype=False)


def test_one_row_gets_the_values_that_it_gets_in_a_batch(eafe):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": rng.choice(["007", "7", "x"], 90), "size": rng.random(90)})
    y = (X["code"] == "007") + X["size"]
    Recipe.fit(make_table(X, y), ["group_mean(size; code)", "square(size)"]).save("recipe.json")
    lines = ["007,", "7,0.5", ",", "x,0.25"]
    Path("all.csv").write_text("\n".join(["code,size", *lines]))
    eafe(*APPLY, "all.csv", "--output", "batch.csv")
    batch = rows("batch.csv")[1:]
    assert batch[0][2] != batch[1][2]
    for i, line in enumerate(lines):
        Path("one.csv").write_text(f"code,size\n{line}\n")
        eafe(*APPLY, "one.csv", "--output", f"{i}.csv")
        assert rows(f"{i}.csv")[1:] == [batch[i]]


def test_totals_and_repeated_headers_are_kept_and_get_no_values(eafe, recipe, data):
    header, *lines = data.read_text().splitlines()
    Path("new.csv").write_text("\n".join([header, *lines[:5], header, *lines[5:], "Total,9,,,,,,"]))
    eafe(*APPLY, "new.csv", "--output", "out.csv")
    eafe(*APPLY, data, "--output", "clean.csv")
    found = rows("out.csv")
    total, repeated = found.pop(), found.pop(6)
    assert (total[0], repeated[0]) == ("Total", "weight")
    assert total[8:] == repeated[8:] == ["", "", ""]
    assert found == rows("clean.csv")


def test_it_streams(eafe, recipe, data, monkeypatch):
    eafe(*APPLY, data, "--output", "whole.csv")
    monkeypatch.setattr(files, "CHUNK_BYTES", 2000)
    read, written = apply.read_chunks, []

    def watched(*arguments):
        for chunk in read(*arguments):
            written.append(sum(each.stat().st_size for each in Path().glob(".*.parts.csv")))
            yield chunk

    monkeypatch.setattr(apply, "read_chunks", watched)
    eafe(*APPLY, data, "--output", "parts.csv")
    assert len(set(written)) == len(written) > 5
    assert Path("parts.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_it_counts_what_it_met(eafe, recipe, customers):
    X, _ = customers(240)
    X.loc[:2, "city"], X.loc[3:4, "height"], X.loc[5, "weight"] = "Z", 0, 1e6
    X.to_csv("new.csv", index=False)
    shown = eafe(*APPLY, "new.csv", "--output", "out.csv").out
    assert "3 unseen categories, 2 zero divisors, 1 out of range" in shown


def test_an_empty_recipe_or_file_works(eafe, recipe, data):
    Path("none.csv").write_text(data.read_text().splitlines()[0])
    eafe(*APPLY, "none.csv", "--output", "header.csv")
    assert rows("header.csv") == [[*rows(data)[0], *recipe.names]]
    recipe.drop(*recipe.names).save("recipe.json")
    eafe(*APPLY, data, "--output", "out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()) == data.read_bytes()


def test_no_new_header_is_a_spreadsheet_formula(eafe):
    names = ["=cmd()", "+a", "-b", "@c", "\td", "e;=1+1"]
    X = pd.DataFrame(np.random.default_rng(0).random((20, 7)), columns=[*names, "f"])
    formulas = [call("divide", column(name), column("f")) for name in names]
    Recipe.fit(make_table(X, X["f"]), formulas).save("recipe.json")
    X.to_parquet("new.parquet")
    eafe(*APPLY, "new.parquet", "--output", "out.csv")
    new = rows("out.csv")[0][7:]
    assert new == formulas
    assert not any(each[0] in "=+-@\t\r" for each in new)


def test_no_file_is_overwritten(refused, recipe, data):
    Path("new.csv").write_bytes(data.read_bytes())
    Path("link.csv").symlink_to("new.csv")
    for output in ("new.csv", "link.csv"):
        assert "exists already" in refused(*APPLY, "new.csv", "--output", output)
    assert Path("new.csv").read_bytes() == data.read_bytes()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("recipe.json lacking.csv --output out.csv", "'height'"),
        ("recipe.json late.csv --output out.csv", "'heavy' is not a number"),
        ("recipe.json applied.csv --output out.csv", "already has a column"),
        ("recipe.json late.csv --output out.xlsx", ".csv, .tsv or .parquet"),
        ("recipe.json late.csv --output absent/out.csv", "no folder 'absent'"),
        ("cut.json late.csv --output out.csv", "cut short"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_no_output(
    refused, recipe, data, monkeypatch, words, cause
):
    monkeypatch.setattr(files, "CHUNK_BYTES", 2000)
    frame = pd.read_csv(data, dtype=str)
    frame.drop(columns="height").to_csv("lacking.csv", index=False)
    frame.assign(**{recipe.names[0]: 1}).to_csv("applied.csv", index=False)
    frame.loc[200, "weight"] = "heavy"
    frame.to_csv("late.csv", index=False)
    Path("cut.json").write_bytes(Path("recipe.json").read_bytes()[:300])
    before = set(Path().iterdir())
    assert cause in refused("apply", *words.split())
    assert set(Path().iterdir()) == before


def test_it_loads_nothing_of_the_search(spawn, recipe, data):
    process = spawn("-X", "importtime", "-m", "eafe", *APPLY, data, "--output", "out.csv")
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert len(rows("out.csv")) == 241
    assert "pandas" in imported
    assert not imported & {"torch", "sklearn", "numba", "scipy"}


@pytest.mark.parametrize("name", ["new.xlsx", "new.parquet", "new.csv"])
def test_text_does_not_become_a_spreadsheet_formula(eafe, recipe, customers, name):
    live = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", '=F("a,b")', "'=1+1", "-2 cmd|x!A1"]
    harmless = ["-1.5", "+3", "-1e-3", "-1 234,5", "-$5", "-2 kg", "-inf", "--", "'a=b", "a;=1"]
    X = customers(18)[0].assign(**{"=note": live + harmless, "debt": -2.5})
    if name.endswith("xlsx"):
        with pd.ExcelWriter(name, engine="openpyxl") as book:
            X.to_excel(book, index=False)
            for cell in book.book.active["H"]:
                cell.data_type = "s"
    else:
        X.to_csv(name, index=False) if name.endswith("csv") else X.to_parquet(name)
    shown = eafe(*APPLY, name, "--output", "out.csv").out
    assert [row[7] for row in rows("out.csv")] == ["'" + x for x in ["=note", *live]] + harmless
    assert {row[8] for row in rows("out.csv")[1:]} == {"-2.5"}
    assert "runs them: 9." in shown
    assert '"a;=1"' in Path("out.csv").read_text()
    assert "spreadsheet" not in eafe(*APPLY, name, "--output", "out.parquet").out
    assert pd.read_parquet("out.parquet")["=note"].tolist() == live + harmless


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_a_wholly_blank_row_gets_no_values_in_a_batch_or_alone(eafe, recipe, customers, write):
    X = customers(5)[0].reindex([-1, 0, 1, -2, -3, 2, -4]).reset_index(drop=True)
    X["id"] = [None, "a", "b", None, "c", "d", None]  # Row 4 is a record with every input missing.

    def new_cells(frame, name):
        getattr(frame, write)(source := f"{name}.{write[3:]}", index=False)
        eafe(*APPLY, source, "--output", f"out_{name}.csv")
        return [row[8:] for row in rows(f"out_{name}.csv")[1:]]

    batch = new_cells(X, "batch")
    assert [i for i, row in enumerate(batch) if not any(row)] == [0, 3, 6]
    assert [new_cells(X[i : i + 1], i)[0] for i in range(len(X))] == batch
