import datetime
import decimal
import gzip
import io
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilstat_app.files import load, sources
from veilstat_app.files.load import LoadReport, read_rows
from veilstat_app.files.options import FileOptions
from veilstat_app.problems import TooLarge
from veilstat_core.data.schema import EPOCH, Schema
from veilstat_core.errors import Invalid

NUMBER = {"type": "float", "min": -1e9, "max": 1e9, "nullable": True}
WHOLE = {"type": "int", "min": 0, "max": 5000}
DATE = {"type": "date", "min": "1950-01-01", "max": "2030-12-31"}
TOWN = {"type": "category", "values": ["Zürich", "NA", "01234", "1"]}
COLUMNS = {"net_pay": NUMBER, "town": TOWN, "won": {"type": "bool"}}
CLEAN = "net_pay,town,won\n1234.5,Zürich,true\n,NA,false\n-2.125,01234,true\n"
STORED = {"net_pay": [1234.5, None, -2.125], "town": [0, 1, 2], "won": [1, 0, 1]}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The stored values of a file's columns, with None for NULL, and the report."""
    path = tmp_path_factory.mktemp("files") / "file"

    def read(content, columns=COLUMNS, unit=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        schema, report = Schema(columns=columns, privacy_unit=unit), LoadReport()
        read.batches = list(read_rows(path, schema, FileOptions(**options), report))
        read.report = report
        assert list(path.parent.iterdir()) == [path]
        return {
            name: [None if math.isnan(x) else x for rows in read.batches for x in rows.numbers(name, column).tolist()]
            for name, column in schema.columns.items()
        }

    return read


def parquet(**columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue()


def column_of(cells, separator=","):
    return f"x{separator}note\n" + "".join(f'"{cell}"{separator}-\n' for cell in cells)


FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR and no last line end": CLEAN.strip().replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "titles": '"Pay, by town\nand year"\nwon,by whom\n\n' + CLEAN,
    "empty rows": CLEAN.replace("true\n", "true\n\n  \n,,\n , ,\n,,,,,\n"),
    "header spelling": CLEAN.replace("net_pay,town", " Net Pay ,TOWN"),
    "spaces": CLEAN.replace(",", ", "),
    "other words": CLEAN.replace("true", "Yes").replace("false", "N").replace("Zürich", "ZU\u0308RICH"),
    "more columns": ',won,town,note,net_pay,\n0,1,Zürich,"a\nb",1234.5,\n1,0,NA,,n/a,\n2,1.0,01234,,-2.125,\n',
    "Parquet": parquet(won=[True, False, True], town=["Zürich", "NA", "01234"], NET_PAY=[1234.5, math.nan, -2.125]),
    "Parquet of other types": parquet(
        won=[1, 0, 1],
        town=pa.array(["Zürich", "NA", "01234"]).dictionary_encode(),
        net_pay=[decimal.Decimal("1234.5"), None, decimal.Decimal("-2.125")],
        unused=[[1], [], None],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them_read_alike(read, form):
    assert read(FORMS[form]) == STORED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(Invalid, match="encoding="):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding) == STORED


@pytest.mark.parametrize("content", ["net_pay,town,won", "net_pay,town,won\n\n", parquet(net_pay=[], town=[], won=[])])
@pytest.mark.parametrize("unit", [None, {"column": "won", "max_rows": 2}])
def test_a_file_may_have_no_rows(read, content, unit):
    assert read(content, {"net_pay": NUMBER, "town": TOWN}, unit) == {"net_pay": [], "town": []}
    assert len(read.batches) == 1


def test_one_column_tells_an_empty_cell_from_an_empty_row(read):
    assert read('x\n1,5\n""\n\n2\n', {"x": NUMBER}) == {"x": [1.5, None, 2]}


def test_cells_are_clamped_or_null_and_the_report_counts_them(read):
    columns = {"n": WHOLE | {"nullable": True}, "town": TOWN | {"nullable": True}}
    stored = read("n,town,name\n-4,Bern,a\ninf,,b\nNaN,1.0,c\n,,d\n,,\n7.0,NA,e\n", columns)
    assert stored == {"n": [0, 5000, None, None, 7], "town": [None, None, 3, None, 1]}
    assert read.report.model_dump() == {
        "rows": 5,
        "people": 5,
        "rows_over_max_rows": 0,
        "empty_rows": 1,
        "dropped_columns": ["name"],
        "cells_clamped": 2,
        "cells_empty": 4,
        "cells_undeclared": 1,
        "columns": {
            "n": {"clamped": 2, "empty": 2, "undeclared": 0},
            "town": {"clamped": 0, "empty": 2, "undeclared": 1},
        },
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "oops,NA,no\n", "Row 5, column 'net_pay': 'oops' is not a number"),
        ("Title\n\n" + CLEAN + "  \n\n5%,NA,no\n", "Row 9, column 'net_pay': '5%'"),
        (CLEAN + "1,Zurich,no\n", "Row 5, column 'town': 'Zurich' is not a declared category. Did you mean 'Zürich'"),
        (CLEAN + "1,,no\n", "Row 5, column 'town': the cell is empty"),
        (CLEAN + "1,NA,perhaps\n", "Row 5, column 'won'"),
        (CLEAN + "Total: 3\n", "Row 5 has 1 cells, and the header has 3"),
        ('net_pay,town,won,note\n1,NA,no,"5 ft\n2,NA,no,x\n', "Row 2, column 'note': a quote opens here"),
        (CLEAN.replace("town", "twon"), "no column 'town'.*Did you mean 'twon'"),
        ("net_pay,town,won,Town,town\n", "Columns 2 and 5 of the file are both 'town'"),
        ("1,NA,no\n", "must name the columns"),
        ("", "empty"),
        (b"PK\x03\x04...", "workbook"),
        (gzip.compress(CLEAN.encode())[:-12], "gzipped utf-8 text"),
        (FORMS["Parquet"][:-20], "cannot be read as Parquet"),
        (FORMS["Parquet"][:8] + bytes(90) + FORMS["Parquet"][98:], "cannot be read as Parquet"),
        (parquet(net_pay=[[1]], town=["NA"], won=[True]), "column 'net_pay'.*stored as list"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_refusal_names_the_cause_and_the_place(read, content, message):
    with pytest.raises(Invalid, match=message):
        read(content)


def test_a_bad_cell_is_placed_in_a_later_block(read, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2**14)
    with pytest.raises(Invalid, match=r"Row 30002, column 'x': '2\.5' is not a whole number"):
        read("x,y\n" + "1,2\n1,2\n \n" * 10_000 + "2.5,2\n", {"x": WHOLE})


def test_lines_that_look_like_rows_can_be_one_cell(read):
    assert read('x,note\n1,"a\n2,b"\n', {"x": WHOLE}, multiline=True) == {"x": [1]}


@pytest.mark.parametrize(
    ("cells", "separator", "options", "values"),
    [
        (["1e3", "+.5", "−2", "(3)", "4-"], ",", {}, [1e3, 0.5, -2, -3, -4]),
        (["$1,234.50", "１２", "12,34,567"], ",", {}, [1234.5, 12, 1234567]),
        (["1.234"], ",", {}, [1.234]),
        (["1,234", "0.5"], ",", {}, [1234, 0.5]),
        (["1,234", "0,5", "1.234,5", "1\u00a0234,5"], ";", {}, [1.234, 0.5, 1234.5, 1234.5]),
        (["1.234", "0.5", "1'234.5"], ";", {}, [1.234, 0.5, 1234.5]),
        (["1.234", "1,234"], ";", {"decimal": "comma"}, [1234, 1.234]),
        (["1.234", "1,234"], ";", {"decimal": "point"}, [1.234, 1234]),
        (["1,234", "0,5"], ",", {"decimal": "comma"}, [1.234, 0.5]),
    ],
)
def test_numbers_as_people_write_them(read, cells, separator, options, values):
    assert read(column_of(cells, separator), {"x": NUMBER}, **options) == {"x": values}


@pytest.mark.parametrize(
    ("cells", "separator"),
    [(["1,234"], ","), (["1,234"], "\t"), (["1.234", "987"], ";"), (["1.234", "0,5"], "\t"), (["1,234", "0,5"], ",")],
)
def test_an_ambiguous_number_asks_for_the_decimal_mark(read, cells, separator):
    with pytest.raises(Invalid, match="decimal=point or decimal=comma"):
        read(column_of(cells, separator), {"x": NUMBER})


def test_thousands_commas_in_whole_numbers_need_no_option(read):
    assert read(column_of(["1,200", "7"]), {"x": WHOLE}) == {"x": [1200, 7]}


SPELT = st.sampled_from(
    ["1,234", "1.234", "0,5", "0.5", "1,234.5", "1.234,5", "7", "NA", " 1.234", "1.234e1", "1,234e1"]
)


@given(SPELT, st.lists(SPELT, max_size=3), st.lists(SPELT, max_size=3), st.sampled_from(",;\t"))
def test_other_rows_never_change_what_a_cell_means(read, cell, others, different_others, separator):
    meanings = set()
    for rest in ([], others, different_others, ["0.5"], ["0,5"]):
        try:
            meanings.add(read(column_of([*rest, cell], separator), {"x": NUMBER})["x"][-1])
        except Invalid:
            continue
    assert len(meanings) == 1


FIRST_OF_FEBRUARY = (datetime.date(2024, 2, 1) - EPOCH).days


def test_dates_as_people_write_them(read):
    spellings = ["2024-02-01", "2024/2/1", "20240201", "1.2.2024", "01.02.24", "1 Feb 2024", "01-FEB-24", "01feb2024"]
    spellings += ["February 1st, 2024", "2024-02-01T23:59:59.5-08:00", "2024-02-01 00:00:00", "Feb 1, 2024 3:05 PM"]
    assert set(read(column_of(spellings), {"x": DATE})["x"]) == {FIRST_OF_FEBRUARY}
    assert read(column_of(["01/02/2024"]), {"x": DATE}, day_first=True) == {"x": [FIRST_OF_FEBRUARY]}
    assert read(column_of(["2/1/24"]), {"x": DATE}, day_first=False) == {"x": [FIRST_OF_FEBRUARY]}
    assert read(column_of(["13/02/2024", "02/13/2024"]), {"x": DATE}) == {"x": [FIRST_OF_FEBRUARY + 12] * 2}


def test_parquet_times_keep_their_own_day(read):
    late = pa.array([datetime.datetime(2024, 2, 2, 3)], pa.timestamp("us", "UTC")).cast(pa.timestamp("us", "-08:00"))
    content = parquet(x=late, y=[datetime.datetime(1969, 12, 31, 12)], z=[datetime.date(2024, 2, 1)])
    assert read(content, dict.fromkeys("xyz", DATE)) == {"x": [FIRST_OF_FEBRUARY], "y": [-1], "z": [FIRST_OF_FEBRUARY]}


@pytest.mark.parametrize(
    ("cell", "message"),
    [("01/02/2024", "day_first"), ("2023-02-29", "no day 29"), ("45323", "day number"), ("1 Feb 40", "four digits")],
)
def test_a_doubtful_date_is_refused_whatever_other_rows_show(read, cell, message):
    with pytest.raises(Invalid, match=f"Row 3, column 'x'.*{message}"):
        read(column_of(["25/12/2023", cell]), {"x": DATE})


def by_person(read):
    groups = []
    for rows in read.batches:
        assert set(np.diff(rows.people)) <= {0, 1}
        groups += [part.tolist() for part in np.split(rows["x"], np.flatnonzero(np.diff(rows.people)) + 1)]
    return sorted(groups)


def test_each_person_keeps_their_first_rows_and_is_never_split(read, monkeypatch):
    monkeypatch.setattr(load, "STRIDE_ROWS", 16)
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2**10)
    ids = np.random.default_rng(0).permutation(np.r_[np.zeros(1000, int), np.arange(600) % 170 + 1])
    content = "id,x\n" + "".join(f"{id_},{x}\n" for x, id_ in enumerate(ids))
    read(content, {"x": WHOLE}, {"column": "id", "max_rows": 5})
    assert by_person(read) == sorted(np.flatnonzero(ids == id_)[:5].tolist() for id_ in range(171))
    assert (read.report.rows, read.report.people, read.report.rows_over_max_rows) == (605, 171, 995)
    assert all(16 <= len(rows) < 21 for rows in read.batches[:-1])


@pytest.mark.parametrize(
    "content",
    [
        "id,x\n7,0\n007,1\n 7 ,2\nNA,3\n9007199254740993,4\n9007199254740992,5\n",
        "id,x\né,0\nÉ,1\ne\u0301,2\n1e3,3\n1000,4\n1000.0,5\n",
        parquet(id=[7, 8, 7, 9, 2**53 + 1, 2**53], x=range(6)),
        parquet(id=pa.array([bytes([byte] * 16) for byte in (255, 1, 255, 2, 3, 4)], pa.uuid()), x=range(6)),
    ],
    ids=["digits", "letters", "integers", "uuids"],
)
def test_ids_are_neither_merged_nor_split(read, content):
    read(content, {"x": WHOLE}, {"column": "id", "max_rows": 5})
    assert by_person(read) == [[0, 2], [1], [3], [4], [5]]


@pytest.mark.parametrize("content", ["id,x\n1,1\n ,2\n", parquet(id=[1, 1, math.nan], x=[1, 2, 3])], ids=["csv", "nan"])
def test_an_empty_id_refuses_the_upload(read, content):
    with pytest.raises(Invalid, match=r"Row 3, column 'id'.*whose it is"):
        read(content, {"x": WHOLE}, {"column": "id", "max_rows": 5})


@pytest.mark.parametrize("form", ["clean", "Parquet"])
def test_too_many_rows_are_refused(read, form, monkeypatch):
    monkeypatch.setattr(sources, "MAX_ROWS", 2)
    with pytest.raises(TooLarge, match="at most 2 rows"):
        read(FORMS[form])


def test_a_gzip_file_may_not_unpack_without_end(read, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(sources, "FREELY_UNPACKED", 2**18)
    with pytest.raises(TooLarge, match="unpacks"):
        read(gzip.compress(b"x\n" + b"1\n" * 2**20), {"x": WHOLE})
