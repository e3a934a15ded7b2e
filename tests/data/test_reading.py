import gzip

import numpy as np
import pandas as pd
import pytest

from eafe.data import encode, files, infer_columns, read_chunks, read_table
from eafe.errors import InputError

CLEAN = "city,zip,day,cost\nZürich,007,2024-01-31,1234.5\nBern,120,2024-02-01,-2\n"
GERMAN = "city;zip;day;cost\nZürich;007;31.01.2024;1.234,5\nBern;120;01.02.2024;-2\n"
VALUES = [[1, 0], [0, 1], [19753, 19754], [1234.5, -2]]


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def trained(path, **options):
    frame = read_table(path, **options)
    return encode(frame, infer_columns(frame)).tolist()


def learn(path, **options):
    return infer_columns(read_table(path, **options))


def applied(path, columns, **options):
    return np.hstack([encode(f, columns) for _, f in read_chunks(path, columns, **options)])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        GERMAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace(",-2", ",(2)"),
        CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
        CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", '"February 1, 2024"'),
        CLEAN.replace("1234.5", "1234.5 kg").replace(",-2", ",-2 kg"),
        "Costs, by city\n\n" + GERMAN,
        "sep=;\n" + GERMAN,
        CLEAN + "Total,,,1232.5\n",
        "```csv\n" + CLEAN + "```\n",
    ],
)
def test_resavings_give_the_clean_values(save, content):
    columns = learn(save(CLEAN))
    assert trained(save(content)) == VALUES
    if "kg" not in str(content):
        assert applied(save(content), columns)[:, :2].tolist() == VALUES


@pytest.mark.parametrize("rows_before", [0, 20_000])
@pytest.mark.parametrize(
    ("encoding", "city"),
    [("cp1252", "España"), ("cp1250", "Gdańsk"), ("cp1251", "Москва"), ("cp932", "東京")],
)
def test_windows_1252_is_read_unasked_and_other_code_pages_by_name(
    save, encoding, city, rows_before
):
    path = save(("city,n\n" + "Bern,1\n" * rows_before + f"{city},2\n").encode(encoding))
    frame = read_table(path, encoding=None if encoding == "cp1252" else encoding)
    assert frame["city"].iloc[-1] == city


def test_an_unknown_encoding_is_named(save):
    with pytest.raises(InputError, match="no encoding 'western'"):
        read_table(save(CLEAN), encoding="western")


@pytest.mark.parametrize(
    ("cells", "options", "last"),
    [
        (["0", "", "0.5"], {}, 0.5),
        (["1.234", "1.234", "0.125"], {}, 0.125),
        (["1,234", "7", "2,5"], {}, 2.5),
        (["1.234", "7", "2.000,5"], {}, 2000.5),
        (["7", "7", "1.234"], {"decimal": "."}, 1.234),
        (["7", "7", "1.234"], {"decimal": ","}, 1234),
        (["7", "7", "1,234"], {"decimal": "."}, 1234),
        (["7", "7", "1,234"], {"decimal": ","}, 1.234),
        (["7", "7.5", "007"], {}, "007"),
    ],
)
def test_a_late_cell_decides_how_its_column_is_read(save, cells, options, last):
    lines = [f"x;{cell}" for cell in cells[:2] * 600 + cells[2:]]
    assert read_table(save("\n".join(["k;v", *lines])), **options)["v"].iloc[-1] == last


@pytest.mark.parametrize(
    ("first", "last", "n_rows"),
    [
        (",kg,m", "z,5,6", 2),
        (",kg,", "z,5,6", 2),
        ("x,,", "z,5,6", 3),
        ("x,A1,", "z,5,6", 3),
        ("x,NA,?", "z,5,6", 3),
        ("x,A1,B2", "z,C3,D4", 3),
    ],
)
def test_only_a_row_of_units_is_left_out_below_the_header(save, first, last, n_rows):
    path = save(f"k,a,b\n{first}\ny,3,4\n{last}\n")
    assert len(read_table(path)) == applied(path, learn(path)).shape[1] == n_rows


def test_other_formats(save, tmp_path):
    frame = read_table(save(CLEAN))
    columns = infer_columns(frame)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    for name in ("t.csv.zip", "t.csv.bz2", "t.csv.xz"):
        frame.to_csv(tmp_path / name, index=False)
    save(gzip.compress(CLEAN.encode()), "t.csv.gz")
    save(
        "% note\n@relation r\n@attribute city {Zürich,Bern}\n@attribute zip {007,120}\n"
        "@attribute 'day' date\n@attribute cost numeric\n@data\n"
        "'Zürich',007,\"2024-01-31\",1234.5\nBern, 120,2024-02-01,-2\n",
        "t.arff",
    )
    paths = list(tmp_path.glob("t.*"))
    assert len(paths) == 7
    for path in paths:
        assert trained(path) == VALUES, path.name
        assert applied(path, columns).tolist() == VALUES, path.name


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,d\n1,01/02/2024\n2,03/04/2024\n", "'d'.*--dayfirst"),
        ("a;b\n1;1,234\n2;5,678\n", "'b'.*--decimal"),
        ("a,d\n1,13/02/2024\n2,02/13/2024\n", "two ways"),
        ("a,b\n1,2\n3,4,5\n", "3 cells"),
        ('a,b\n1,"x\n3,y\n4,z\n', "never closed"),
        ("5.1,3.5,x\n4.9,3.0,x\n", "no row of column names"),
        ("a,a\n1,2\n", "More than one"),
        ("a,b\n", "no rows"),
        ("", "empty"),
    ],
)
def test_unclear_files_are_refused(save, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz", "t.zip", "t.arff"])
def test_damaged_files_are_refused(save, name):
    with pytest.raises(InputError, match=name):
        read_table(save(CLEAN, name))


def test_several_tables_need_a_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        for i in (1, 2):
            pd.DataFrame({"a": [i], "b": [5]}).to_excel(book, sheet_name=f"s{i}", index=False)
    with pytest.raises(InputError, match="--sheet"):
        read_table(path)
    assert read_table(path, sheet="s2")["a"].tolist() == [2]


def test_one_row_is_read_as_in_training(save):
    text = "v;d;n\n1.10;01/02/2024;1,234\n1.1;03/02/2024;2,345\n"
    path = save(text)
    columns = learn(path, types={"v": "category"}, dayfirst=True, decimal=",")
    row = save("n;d;v;other\n1,234;01/02/2024;1.10; 007\n")
    assert applied(row, columns).ravel().tolist() == [1, 19754, 1.234]
    assert next(read_chunks(row, columns))[0].iloc[0].tolist()[2:] == ["1.10", " 007"]
    assert np.isnan(applied(save("v;d;n\n;;\n"), columns)).all()
    with pytest.raises(InputError, match="--dayfirst"):
        applied(save("v,d,n\n1.1,01/02/2024,1.5\n"), columns)
    with pytest.raises(InputError, match="missing: 'n'"):
        applied(save("v;d\n1.1;01/02/2024\n"), columns)


def test_chunks_lose_no_row_around_a_short_one(save, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 256)
    monkeypatch.setattr(files, "CHUNK_CELLS", 50)
    lines = [f"{i}.5" if i == 150 else f"{i}.5,x{i % 2}" for i in range(200)]
    path = save("a,b\n" + "\n".join(lines))
    columns = learn(path)
    assert len(list(read_chunks(path, columns))) > 3
    assert applied(path, columns)[0].tolist() == [i + 0.5 for i in range(200)]


def test_a_later_chunk_cannot_overturn_the_day_order(save, monkeypatch):
    columns = learn(save("a,d\n1.5,13/02/2024\n2,14/02/2024\n"))
    monkeypatch.setattr(files, "CHUNK_BYTES", 256)
    with pytest.raises(InputError, match="two ways"):
        applied(save("a,d\n" + "1,01/02/2024\n" * 100 + "1,02/13/2024\n"), columns)
