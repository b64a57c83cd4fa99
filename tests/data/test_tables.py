import csv
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from deap_cluster.data.formats import read_sheet
from deap_cluster.data.parsing import is_number, reading
from deap_cluster.data.reading import Source, read_rows, read_training
from deap_cluster.data.schema import MAX_CLASSES, MAX_COLUMNS, Column
from deap_cluster.data.sheets import Sheet
from deap_cluster.data.writing import write_table

NAN = np.nan
HEADER = ["pay", "age", "city", "label"]
ROWS = [
    [1000.25 * (i - 2), 30 + i % 7, ["Zürich", "São Paulo", "NA"][i % 3], ["None", "café"][i % 2]]
    for i in range(24)
]
EXPECTED = pd.DataFrame(ROWS, columns=HEADER).astype({"age": float, "city": str})


def as_csv(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **dialect).writerows(rows)
    return text.getvalue()


def column_of(cells):
    return as_csv([["a", "label"], *([cell, i % 2] for i, cell in enumerate(cells))])


def with_pay(spell):
    return [HEADER, *([spell(row[0]), *row[1:]] for row in ROWS)]


def write_workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def train(path, target="label", decimal=None, **options):
    rows = read_training(Source(path, decimal=decimal), target, **options)
    return rows, " ".join(rows.notes)


def for_model(path, columns):
    return read_rows(Source(path), columns, range(len(columns)))


def assert_reads_as_expected(path):
    data, _ = train(path, "LABEL")
    assert_frame_equal(data.X.to_frame().astype({"city": str}).assign(label=data.y.tolist()), EXPECTED)
    rows = for_model(path, data.X.columns).X.to_frame().dropna(subset="city")
    assert_frame_equal(rows.reset_index(drop=True).astype({"city": str}), EXPECTED[HEADER[:3]])


TABLE = [HEADER, *ROWS]
LAYOUTS = {
    "plain": TABLE,
    "title": [["Staff, by label"], ["label"], [], *TABLE],
    "group names": [["Facts", "", "", "label"], *TABLE],
    "empty rows": [*TABLE[:5], [], ["", "", "", ""], *TABLE[5:], ["", ""]],
    "empty columns": [["", *row, ""] for row in TABLE],
    "spaces": [[f" {cell} " for cell in row] for row in TABLE],
    "units": [HEADER, ["EUR", "years", "", ""], *ROWS],
    "totals": [*TABLE, ["Total", 789, "", "24"]],
    "repeated header": [*TABLE[:9], HEADER, *TABLE[9:]],
    "other spellings": [*TABLE[:-3], [*ROWS[-3][:2], "ZU\u0308RICH", "Café"], *TABLE[-2:]],
    "units in cells": with_pay("{} EUR".format),
    "footnote": [*TABLE, [], ["", "", "", "Source: payroll"]],
    "thousands commas": with_pay("{:,}".format),
    "decimal commas": with_pay(lambda pay: f"{pay:,}".translate(str.maketrans(".,", ",."))),
    "accounting": with_pay(lambda pay: f"(${-pay:,})" if pay < 0 else f"${pay:,}"),
}


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_text_files_as_people_save_them(saved, layout, separator):
    assert_reads_as_expected(saved(as_csv(LAYOUTS[layout], separator)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_workbooks_as_people_save_them(tmp_path, layout):
    assert_reads_as_expected(write_workbook(tmp_path / "t.XLSX", notes=[["Read me"]], data=LAYOUTS[layout]))


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("cp1252", "\r")])
def test_encodings_and_line_ends(saved, encoding, end):
    assert_reads_as_expected(saved(as_csv(TABLE, lineterminator=end).encode(encoding)))


def test_parquet_and_arff(saved, tmp_path):
    EXPECTED.to_parquet(tmp_path / "t.parquet")
    assert_reads_as_expected(tmp_path / "t.parquet")
    header = "@relation r\n@attribute pay real\n@attribute age integer\n@attribute city string\n"
    rows = as_csv(ROWS, quotechar="'", quoting=csv.QUOTE_NONNUMERIC)
    assert_reads_as_expected(saved(f"{header}@attribute label {{None,café}}\n@data\n{rows}", "t.arff"))


def test_parquet_without_its_library_says_what_to_install(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ImportError, match=r"deap-cluster\[parquet\]"):
        train(saved(b"PAR1", "t.parquet"))


def test_whole_numbers_in_a_workbook_are_written_back_whole(tmp_path):
    sheet = read_sheet(Source(write_workbook(tmp_path / "t.xlsx", data=TABLE)), [])
    write_table(sheet, pd.DataFrame(index=sheet.cells.index), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8").splitlines()[1] == "-2000.5,30,Zürich,None"


def test_a_sheet_can_be_named(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", first=TABLE, second=TABLE[:4])
    assert len(read_sheet(Source(path, "Second"), ["label"]).cells) == 3
    with pytest.raises(ValueError, match="the sheets are 'first', 'second'"):
        read_sheet(Source(path, "third"), ["label"])


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("−1.5", -1.5),
        ("1.5-", -1.5),
        ("7.5%", 0.075),
        ("1 234,5 €", 1234.5),
        ("1'234.5", 1234.5),
        ("1,23,456.5", 123456.5),
        ("1,5E-3", 0.0015),
        (".5", 0.5),
        ("\uff11\uff12", 12),
        ("TRUE", 1),
        ("0,125", 0.125),
    ],
)
def test_numbers_as_people_write_them(text, number):
    assert {found for found in reading(text)[:2] if found == found} == {number}


@pytest.mark.parametrize(
    "text", ["10-19", "1.2.3", "3+", "<5", "(1", "1 2", "1_0", "e5", "$", "--1", "3h", "2 doors"]
)
def test_other_text_is_no_number(text):
    assert not is_number(text)


@settings(derandomize=True, max_examples=100)
@given(st.floats(allow_nan=False))
def test_any_float_is_read_to_the_last_bit(number):
    assert reading(repr(number))[0] == reading(repr(number).replace(".", ","))[1] == number


def test_an_ambiguous_number_needs_evidence_or_the_option(saved):
    path = saved("a;label\n1.234;x\n2;y\n")
    with pytest.raises(ValueError, match=r"'a', row 2: '1.234' could be 1.234 or 1234; give --decimal"):
        train(path)
    assert train(path, decimal=",")[0].X.to_frame().a[0] == 1234
    assert train(saved("a;b;label\n1.234;0,5;x\n2;1;y\n"))[0].X.to_frame().a[0] == 1234
    assert train(saved("a,b,label\n" + "2,0.5,y\n" * 200 + '"1,234",1,x\n'))[0].X.to_frame().a[200] == 1234
    assert train(saved("a,label\n1.234,x\n2,y\n"))[0].X.to_frame().a[0] == 1.234


@pytest.mark.parametrize("separator", ";\t,")
@pytest.mark.parametrize("first", ["0,5", "0.5", "2", "1,250"])
@pytest.mark.parametrize("late", ["1.234", "1,234", "1.234,5", "2.5", "oops", "007", "1.200", "2.000"])
def test_numbers_parsed_at_once_equal_those_read_cell_by_cell(saved, monkeypatch, separator, first, late):
    rows = [["a", "b", "c", "label"], *[[first, first, "7", 0]] * 120, *[[late, first, "1.234", 1]] * 9]
    path, read = saved(as_csv(rows, separator)), []
    for _ in range(2):
        try:
            read.append(train(path)[0].X.to_frame().to_dict("list"))
        except ValueError as error:
            read.append(str(error))
        monkeypatch.setattr("deap_cluster.data.formats.delimited._plain_columns", lambda *_: set())
    assert repr(read[0]) == repr(read[1])


@pytest.mark.parametrize("before", [5, 500])
def test_a_stray_word_is_a_missing_number_and_is_reported(saved, before):
    cells = [*(np.arange(before) + 0.5), "oops", "?", "NA", "n/a"]
    data, notes = train(saved(column_of(cells)))
    assert_array_equal(data.X.to_frame().a, [*cells[:before], NAN, NAN, NAN, NAN])
    assert f"'a', row {before + 2}: 'oops' is not a number" in notes


def test_words_among_few_numbers_make_categories_but_not_silently(saved):
    data, notes = train(saved(column_of(["oops" if i % 10 == 3 else i % 7 for i in range(40)])))
    assert data.X.columns[0].kind == "category"
    assert "'a', 4 rows from row 5 on: 'oops' is not a number, so the column is read as text" in notes


def test_one_unit_is_dropped_and_steps_in_several_are_categories(saved):
    data, notes = train(saved(column_of(["1 day", "2.5 days", "30days", "4"])))
    assert data.X.to_frame().a.tolist() == [1, 2.5, 30, 4]
    assert "read without its unit" in notes
    assert train(saved(column_of(["6 months", "1 year"] * 2)))[0].X.columns[0].kind == "category"


@pytest.mark.parametrize(
    ("cells", "categories"), [("Y N y Y", ("N", "Y")), ("O'Neil O\u2019Neil O'Neil x", ("O'Neil", "x"))]
)
def test_slips_of_typing_make_no_new_category(saved, cells, categories):
    assert train(saved(column_of(cells.split())))[0].X.columns[0].categories == categories


@pytest.mark.parametrize("spell", ["note {}".format, "Monday 3 March {}".format])
def test_a_long_column_of_text_or_dates_is_left_out(saved, spell):
    rows = [["a", "b", "label"], *([spell(1000 + i), 0.5, i % 2] for i in range(3000))]
    assert list(train(saved(as_csv(rows)))[0].X.to_frame()) == ["b"]


def test_a_stray_quotation_mark_is_reported(saved):
    _, notes = train(saved('a,b,label\n1,x,0\n2,"x,1\n3,x,0\n4,"x,1\n5,"two,\nlines",1\n'))
    assert notes == "A cell in row 3 seems to hold the next rows too; check its quotation marks."


def test_a_date_in_arff_is_left_out(saved):
    header = "@relation r\n@attribute 'a day' date yyyy-MM-dd\n@attribute date real\n@attribute label {x,y}\n"
    data, _ = train(saved(f"{header}@data\n2024-01-01,1,x\n2024-01-02,2,y\n", "t.arff"))
    assert [column.reason for column in data.X.columns] == ["dates or times", ""]


def test_columns_are_typed_by_what_they_hold(saved):
    rows = [
        [
            i,
            f"{i % 28 + 1}/1/2024",
            45000 + i // 2,
            f"note {i}",
            ["01", "1"][i % 2],
            ["Aa", "aa"][i % 2],
            i % 3,
            i,
            i // 20,
        ]
        for i in range(40)
    ]
    header = ["", "day", "start date", "text", "code", "gene", "zone", "time", "label"]
    data, _ = train(saved(as_csv([header, *rows])), categories=["ZONE"], numbers=["time"])
    assert [column.kind for column in data.X.columns] == ["ignored"] * 4 + ["category"] * 3 + ["number"]
    assert [c.categories for c in data.X.columns[4:7]] == [("01", "1"), ("Aa", "aa"), ("0", "1", "2")]
    assert list(data.X.to_frame()) == header[4:8]
    assert data.y.tolist() == [0] * 20 + [1] * 20


def test_rows_without_a_label_are_reported_and_weights_are_not_scaled(saved):
    data, notes = train(saved("a,w,label\n1,10,NA\n2,5,\n3,5,?\n4,30,None\n5,0,NA\n"), weight="w")
    assert (data.y.tolist(), data.weights.tolist(), list(data.X.to_frame())) == (
        ["NA", "None"],
        [10, 30],
        ["a"],
    )
    assert "2 rows without a label in 'label': row 3, 4" in notes


def test_a_model_reads_columns_by_their_stored_types(saved):
    columns = [Column("code", "category", ("01", "1", "3", "x")), Column("size")]
    rows = for_model(saved("SIZE,code\nNA,01\n2,1\nbig,3.0\n4,new\n"), columns)
    assert_array_equal(rows.X.cells, [[0, NAN], [1, 2], [2, NAN], [-1, 4]])
    assert [note.split(":")[0] for note in rows.notes] == ["Column 'code', row 5", "Column 'SIZE', row 4"]


def test_a_single_column_keeps_its_missing_cells(saved):
    assert_array_equal(for_model(saved("a\n1,5\n\n2\n\n"), [Column("a")]).X.cells[:, 0], [1.5, NAN, 2])


def labelled(labels):
    return as_csv([["a", "label"], *([0.5, label] for label in labels)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,label\n", "no rows"),
        ("a;b\n1;2\n", "no column is named 'label'; the columns are 'a', 'b'"),
        ("a,a,label\n1,2,x\n", "duplicate column name 'a'"),
        ("a,label\n1,x\n1,5,y\n", "row 3 has more cells"),
        ("a,label\n" + "1,x\n" * 200 + "1,5,y\n", "row 202 has more cells"),
        ('a,label\n1,x\n2,"y\n', "EOF inside string"),
        ("a,label\n1,x\ninf,y\n", "'a' holds an infinite value in row 3"),
        ("a,label\n1,x\n2,x\n", "only one class"),
        ("a,label\n1,\n", "no rows are left"),
        ("label\nx\ny\n", "no column to predict"),
        (labelled(f"c{i}" for i in range(5000)), "5,000 classes"),
        (labelled(f"c{i}" for i in range(40)), "looks like identifiers"),
        (column_of([f"{i} cm" for i in range(20)] + ["5 mm"]), "'a' mixes the units 'cm', 'mm'"),
        (labelled(f"c{i % (MAX_CLASSES + 1)}" for i in range(1000)), f"the limit is {MAX_CLASSES}"),
        ("a," * MAX_COLUMNS + "label\n", "the limit is"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_tables_get_an_error_that_names_the_cause(saved, content, message):
    with pytest.raises(ValueError, match=message):
        train(saved(content))


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.parquet", "t.arff", "t.csv"])
def test_a_damaged_file_is_named(saved, name):
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        train(saved(b"PK\x03\x04" + bytes(range(256)), name))


def test_written_text_stays_text(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "@SUM(A1)", "+", "-1,5", "007", "a\nb"], "n": "1.5"})
    for suffix in ("csv", "xlsx", "parquet"):
        write_table(Sheet(frame[["=name"]]), frame[["n"]], tmp_path / f"out.{suffix}")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert written["'=name"].tolist() == ["'=1+1", "'@SUM(A1)", "+", "-1,5", "007", "a\nb"]
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (t, "s") for t in ["=name", *frame["=name"]]
    ]
    assert sheet["B2"].value == 1.5
    assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(["a,b", ",b", "title\n\na,b", '"a\nz",b']),
    st.lists(
        st.lists(
            st.sampled_from(
                [
                    "1.50",
                    "-2e3",
                    "",
                    "a",
                    "b",
                    '"x,y"',
                    '"x\ny"',
                    '5"',
                    " 7",
                    "=A1",
                    '"-A1"',
                    "-1+A1",
                    '""=A1',
                ]
            ),
            min_size=2,
            max_size=2,
        ).map(",".join),
        max_size=3,
    ),
)
def test_copied_lines_equal_rows_that_are_written_cell_by_cell(tmp_path_factory, header, lines):
    source = tmp_path_factory.getbasetemp() / "source.csv"
    assume(header != ",b" or not any("b" in line for line in lines))  # such a row is the likelier header
    source.write_text("\n".join([header, ",1.50", *lines]))
    sheet, written = read_sheet(Source(source), ["b"]), []
    for name, separator in (("out.csv", ","), ("out.tsv", "\t")):
        write_table(
            sheet, pd.DataFrame({"row": sheet.cells.index}, sheet.cells.index), source.with_name(name)
        )
        written.append(list(csv.reader(io.StringIO(source.with_name(name).read_text()), delimiter=separator)))
    assert written[0] == written[1]
    assert not any(cell.startswith(("=", "-A", "-1+")) for row in written[1] for cell in row)
    assert written[0][1][-2] == "1.50"


def test_an_unclear_number_takes_the_decimal_mark_of_training(saved):
    rows = read_rows(Source(saved("a,b\n7.234,2\n")), [Column("a")], [0], trained_with_comma=True)
    assert rows.X.cells.tolist() == [[7234]]


def test_a_row_without_any_value_is_noted(saved):
    assert "missing in row 2" in for_model(saved("a,b\n-,-\n1,2\n"), [Column("a"), Column("b")]).notes[0]
