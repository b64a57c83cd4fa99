"""Files as they are published, and columns that are written out as they came."""

import datetime
import gzip
import json
import subprocess
import sys
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from deap_cluster.data.column import Column
from deap_cluster.data.formats import read_sheet
from deap_cluster.data.reading import Source, read_rows, read_training
from deap_cluster.data.writing import write_table

NAN = np.nan
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "spots": RANDOM.integers(5, size=30),
        "sugar": RANDOM.normal(5, 2, 30).round(2),
        "skin": RANDOM.choice(["rough", "smooth"], 30),
        "state": ["ripe", "green"] * 15,
    }
)
CELLS = np.column_stack([FRAME.spots, FRAME.sugar, FRAME.skin == "smooth"])


def written(folder, name, text):
    (folder / name).write_text(text)
    return Source(folder / name)


def copied(source, path):
    sheet = read_sheet(source, [])
    write_table(sheet, pd.DataFrame({"prediction": "x"}, sheet.cells.index), path)
    return path


WRITERS = {
    **{f"t.csv.{kind}": lambda path: FRAME.to_csv(path, index=False) for kind in ("gz", "bz2", "xz", "zip")},
    "t.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.json": lambda path: FRAME.to_json(path, orient="records", indent=1),
    "t.dta": lambda path: FRAME.astype({"skin": "category"}).to_stata(path, write_index=False),
    "t.sav": lambda path: pyreadstat.write_sav(
        FRAME.assign(skin=CELLS[:, 2]), path, variable_value_labels={"skin": {0: "rough", 1: "smooth"}}
    ),
    "index.parquet": lambda path: FRAME.set_index("spots").to_parquet(path),
    "index-and-column.parquet": lambda path: FRAME.set_index("sugar", drop=False).to_parquet(path),
    "rows.txt": lambda path: FRAME.to_csv(path, sep=" ", index_label=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_rows(tmp_path, name):
    WRITERS[name](tmp_path / name)
    rows = read_training(Source(tmp_path / name), "state")
    assert_array_equal(rows.X.cells[:, -3:], CELLS)
    assert list(rows.X.to_frame()) == ["spots", "sugar", "skin"]
    assert rows.y.tolist() == FRAME.state.tolist()


def test_a_parquet_folder_keeps_the_columns_that_part_it(tmp_path):
    FRAME.to_parquet(tmp_path / "t", partition_cols=["state", "spots"])
    rows = read_training(Source(tmp_path / "t"), "state")
    assert sorted(zip(rows.X.to_frame().sugar, rows.y, strict=True)) == sorted(
        zip(FRAME.sugar, FRAME.state, strict=True)
    )
    assert [column.kind for column in rows.X.columns] == ["number", "category", "number"]


@pytest.mark.parametrize("name", ["t.gz", "t.zip", "t.xz", "t.bz2", "t.dta", "t.sav", "t.jsonl"])
def test_a_damaged_file_is_named(tmp_path, name):
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        read_sheet(written(tmp_path, name, "state\nbroken"), [])


def test_archives_with_too_much_in_them_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for name in ("a.csv", "b.csv", "__MACOSX/._a.csv"):
            archive.writestr(name, "a\n1\n")
    with pytest.raises(ValueError, match="holds 2 files"):
        read_sheet(Source(tmp_path / "t.zip"), [])
    monkeypatch.setattr("deap_cluster.data.formats.unpacking.MAX_UNPACKED", 1000)
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"1\n" * 1000))
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read_sheet(Source(tmp_path / "t.gz"), [])


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", "."), (" ", ".")])
@pytest.mark.parametrize("target", ["4", "1", "ripe"])
def test_a_data_row_is_never_the_header(tmp_path, separator, mark, target):
    FRAME.to_csv(path := tmp_path / "t.txt", sep=separator, decimal=mark, header=False, index=False)
    with pytest.raises(ValueError, match="--no-header"):
        read_training(Source(path), target)
    assert_array_equal(read_training(Source(path, header=False), "4").X.cells, CELLS)


@pytest.mark.parametrize(
    "lines",
    [
        ["2,2,1", "1,2,3", "3,1,1", "1,1,2"],
        ["Ann,P1,5,x", "Bob,P2,3,y", "Cy,P3,4,x", "Di,P4,2,y"],
        ["3,7.5,x", "0,7.1,x", "1,6.2,x", "0,8.0,y"],
    ],
)
def test_a_row_that_happens_to_hold_the_targets_name_is_still_data(tmp_path, lines):
    with pytest.raises(ValueError, match="--no-header"):
        read_training(written(tmp_path, "t.csv", "\n".join(lines)), "3")


def test_a_label_may_share_the_targets_name(tmp_path):
    source = written(tmp_path, "t.csv", "text,spam\nhello,ham\nbuy,spam\nwin,spam\n")
    assert read_training(source, "spam").y.tolist() == ["ham", "spam", "spam"]


def test_rows_without_a_header_may_lack_the_target(tmp_path):
    FRAME[["state", "spots", "sugar", "skin"]].to_csv(tmp_path / "all.csv", header=False, index=False)
    FRAME.iloc[:, :3].to_csv(tmp_path / "new.csv", header=False, index=False)
    columns = read_training(Source(tmp_path / "all.csv", header=False), "1").X.columns
    for name in ("all.csv", "new.csv"):
        assert_array_equal(
            read_rows(Source(tmp_path / name, header=False), columns, [0, 1, 2]).X.cells, CELLS
        )
        with pytest.raises(ValueError, match="--no-header"):
            read_rows(Source(tmp_path / name), columns, [0, 1, 2])


@pytest.mark.parametrize(
    "names", [["0", "1", "2", "3"], ["2019", "2020", "skin", "2021"], ["2", "4.5", "6", "y"]]
)
def test_numbers_can_still_be_names(tmp_path, names):
    FRAME.to_csv(tmp_path / "t.csv", header=names, index=False)
    assert_array_equal(read_training(Source(tmp_path / "t.csv"), names[-1]).X.cells, CELLS)


@pytest.mark.parametrize("place", [1, 150, 300])
def test_a_short_row_is_an_error_with_its_number(tmp_path, place):
    lines = ["y,a,b,c", *["p,1,2,3", "q,4,5,"] * 150]
    lines[place] = "p,1,3"
    with pytest.raises(ValueError, match=f"row {place + 1} has 3 of the table's 4 cells"):
        read_training(written(tmp_path, "t.csv", "\n".join(lines)), "y")


def test_only_a_remark_under_the_table_may_be_short(tmp_path):
    text = FRAME.to_csv(index=False)
    rows = read_rows(written(tmp_path, "t.csv", text + "Source: orchard, 2020\n"), [Column("spots")], [0])
    assert "row 32: 'Source: orchard' is not a number" in rows.notes[0]
    with pytest.raises(ValueError, match="row 32 has 2 of"):
        read_sheet(written(tmp_path, "t.csv", text + "rough,ripe\n"), [])


def test_floats_are_read_to_the_last_bit(tmp_path):
    values = [*(RANDOM.normal(size=500) * 10.0 ** RANDOM.integers(-30, 30, 500)).tolist(), 5.4321e-20]
    source = written(tmp_path, "t.csv", "\n".join(["a", *map(repr, values[:-1]), f"{values[-1]:.24f}"]))
    assert read_rows(source, [Column("a")], [0]).X.cells[:, 0].tolist() == values


ARFF = f"""% about
@RELATION 'a table'
@attribute\tcount\tINTEGER [0,4] % a range
@attribute 'two words' real
@attribute x{{p,q}}
@attribute code {{{",".join(f"v{n}" for n in range(40))}}} % codes
@attribute y {{ 'no, \\'never\\'', "5%" }}
@data
0.4, 1.5, p, v1, 'no, \\'never\\'' % a remark
2\t?\tq\tv39\t"5%"

3,1.250,?,v1,'5%',{{2.5}}
{{1 7, 4 "5%"}}, {{3}}
"""


def test_arff_as_weka_reads_it(tmp_path):
    rows = read_training(written(tmp_path, "t.arff", ARFF), "y")
    assert_array_equal(rows.X.cells, [[0.4, 1.5, 0, 1], [2, NAN, 1, 2], [3, 1.25, NAN, 1], [0, 7, 0, 0]])
    assert rows.y.tolist() == ["no, 'never'", "5%", "5%", "5%"]
    assert rows.weights.tolist() == [1, 1, 2.5, 3]


@pytest.mark.parametrize("line", ["1,2,p", "{9 1}", "1,2,p,v1,'open"])
def test_a_bad_line_of_arff_is_named(tmp_path, line):
    with pytest.raises(ValueError, match="line 14 "):
        read_sheet(written(tmp_path, "t.arff", ARFF + line), [])


def test_formulas_without_results_are_refused(tmp_path):
    rows = [["a", "b"], [1, "=A2*2"], [2, "=A3*2"]]
    pd.DataFrame(rows).to_excel(tmp_path / "empty.xlsx", engine="openpyxl", header=False, index=False)
    pd.DataFrame(rows).to_excel(tmp_path / "zero.xlsx", engine="xlsxwriter", header=False, index=False)
    for name in ("empty.xlsx", "zero.xlsx"):
        with pytest.raises(ValueError, match=r"cell B2 .* no stored result"):
            read_sheet(Source(tmp_path / name), ["a"])
    with xlsxwriter.Workbook(tmp_path / "stored.xlsx") as book:
        book.add_worksheet().write_formula("A2", "=1+1")
        (sheet := book.add_worksheet()).write_row("A1", ["a", "b"])
        sheet.write_formula("A2", "=1-1", None, 0)
        sheet.write_formula("B2", "=1+1", None, 2)
    assert read_sheet(Source(tmp_path / "stored.xlsx"), ["a"]).cells.to_numpy().tolist() == [[0, 2]]


KEYS = [1234567890123456789, 1234567890123456790, None, 5]
TYPED = pa.table(
    {
        "key": KEYS,
        "time": [datetime.time(9, 30)] * 4,
        "wait": [datetime.timedelta(hours=30)] * 4,
        "seen": [datetime.datetime(2024, 1, 5, 8, 15)] * 4,
        "zoned": [datetime.datetime(2024, 1, 5, 8, tzinfo=datetime.UTC)] * 4,
        "uuid": pa.array([uuid.UUID(int=7).bytes] * 4, pa.uuid()),
        "price": pa.array([Decimal("1.10")] * 4, pa.decimal128(9, 2)),
        "single": pa.array([0.1] * 4, pa.float32()),
        "tags": [[1, 2]] * 4,
    }
)


def test_typed_columns_pass_through_unchanged(tmp_path):
    pq.write_table(TYPED, tmp_path / "t.parquet")
    source = Source(tmp_path / "t.parquet")
    assert (
        pq.read_table(copied(source, tmp_path / "o.parquet"))
        .drop_columns("prediction")
        .equals(pq.read_table(source.path))
    )
    texts = pd.read_csv(copied(source, tmp_path / "o.csv"), dtype=str, na_filter=False)
    assert texts.key.tolist() == [str(key or "") for key in KEYS]
    assert texts.iloc[0, -5:-1].tolist() == [str(uuid.UUID(int=7)), "1.10", "0.1", "[1, 2]"]
    first = [cell.value for cell in openpyxl.load_workbook(copied(source, tmp_path / "o.xlsx")).active[2]]
    moments = [TYPED[name][0].as_py() for name in ("time", "wait", "seen")]
    assert first == [
        str(KEYS[0]),
        *moments,
        "2024-01-05 08:00:00+00:00",
        texts.uuid[0],
        1.1,
        0.1,
        "[1, 2]",
        "x",
    ]


def test_long_keys_in_json_stay_whole(tmp_path):
    source = written(tmp_path, "t.jsonl", "\n".join(json.dumps({"key": key, "a": 1}) for key in KEYS))
    assert pq.read_table(copied(source, tmp_path / "o.parquet"))["key"].to_pylist() == KEYS


@pytest.mark.parametrize("separator", ",;")
def test_text_cells_pass_through_unchanged(tmp_path, separator):
    lines = ["a,b,c", "1.50, padded ,1234567890123456789", "2e3,NA,", "007,x,5"]
    source = written(tmp_path, "t.csv", "\n".join(lines).replace(",", separator))
    assert [
        line.rpartition(",")[0] for line in copied(source, tmp_path / "o.csv").read_text().splitlines()
    ] == lines


def test_a_workbook_that_cannot_be_written_leaves_nothing_behind(tmp_path, monkeypatch):
    def no_space(*_, **__):
        raise OSError("No space left on device")

    source = written(tmp_path, "t.csv", "a\n1\n")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("xlsxwriter.workbook.ZipFile", no_space)
    with pytest.raises(OSError, match="No space"):
        copied(source, tmp_path / "o.xlsx")
    assert list(tmp_path.iterdir()) == [source.path]


def test_reading_a_text_file_loads_no_heavy_library(tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", index=False)
    program = (
        "import sys; from deap_cluster.data import reading, writing; "
        "reading.read_training(reading.Source(sys.argv[1]), 'state'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path / "t.csv"], text=True).split()
    assert not {"numba", "scipy", "sklearn", "xlsxwriter", "python_calamine", "charset_normalizer"} & set(
        loaded
    )
