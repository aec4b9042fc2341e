import gzip
import io
import zipfile

import pytest

from keynodes.errors import InputError
from keynodes.tables import read_cells, read_table
from keynodes.tables.formats import delimited, text
from tests.tables.support import contents, table_of

HEADER = "site,load,count\n"
BODY = "Süd,1.5,30\nnorth end,-2.25,41\nSüd,1200.5,7\nnorth end,0.125,19\n"
CLEAN = HEADER + BODY
EXPECTED = {
    "site": ["Süd", "north end", "Süd", "north end"],
    "load": [1.5, -2.25, 1200.5, 0.125],
    "count": [30, 41, 7, 19],
}


def zipped(**files):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return output.getvalue()


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("north end", '"north end"'),
    "spaces after commas": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace("30", ' "30"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(table=CLEAN),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Loads, by site\n\n" + CLEAN,
    "padded title": "Loads,,\n,,\n" + CLEAN,
    "title over two lines": '"Loads\nby site"\n' + CLEAN,
    "export details": "Exported,2024-01-05\nRows,4\n" + CLEAN,
    "group names": "Where,Readings,\n" + CLEAN,
    "units": HEADER + ",kN,pieces\n" + BODY,
    "dashes for units": HEADER + ",-,-\n" + BODY,
    "blank rows": "\n" + HEADER + "\n" + BODY.replace("7\n", "7\n,,\n  \n") + ",,\n\n",
    "notes": CLEAN + "Source: the lab\n\nchecked twice\n",
    "total": CLEAN + "Total,1199.875,97\n",
    "repeated header": CLEAN.replace("41\n", "41\n" + HEADER),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_clean_table(form):
    assert contents(table_of(SAVED[form])) == EXPECTED


def test_the_reply_says_what_was_assumed_and_skipped():
    saved = "Loads\n\n" + SAVED["semicolons and decimal commas"] + "\nSource: lab\n"
    description = table_of(saved.encode("cp1252")).describe()
    assert description.assumed.model_dump(exclude_none=True) == {
        "format": "csv",
        "encoding": "windows-1252",
        "separator": ";",
        "decimal": ",",
        "header_row": 3,
    }
    assert ["'Loads'" in description.warnings[0], "Source" in description.warnings[1]] == [True] * 2
    assert table_of(CLEAN).warnings == []


def test_options_override():
    assert contents(table_of("a,b\nМир,1\n".encode("cp1251"), encoding="cp1251"))["a"] == ["Мир"]
    assert table_of("a:b\n1:2\n", separator=":").names == ["a", "b"]
    assert table_of("a,x\tb\n1,5\t2\n", separator="tab").names == ["a,x", "b"]
    assert contents(table_of('"x\ny",z\na,b\n1,2\n', header_row=3)) == {"a": [1], "b": [2]}
    assert table_of("a,b\nc,d\n", header_row=0).rows == 2
    assert table_of("1.5,7\n2,3\n4,9\n", header_row=1).names == ["1.5", "7"]


def test_chinese_text():
    assert contents(table_of("地区,值\n北京市,1\n天津市,2\n".encode("gbk")))["地区"][0] == "北京市"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    data = b"a,b\n" + b"x,1\n" * (text._PIECE // 4) + "Süd,2\n".encode(encoding)
    assert read_table(data)["a"].rule.levels == ["Süd", "x"]


def test_unnamed_and_repeated_columns():
    table = table_of(",x,x,x_2, y \n7,2,3,4,5\n6,7,8,9,0\n")
    assert table.names == ["column_1", "x", "x_3", "x_2", "y"]
    assert "x_3" in table.warnings[0]


def test_a_file_without_a_header_keeps_its_first_row():
    table = table_of("5.1,3.5,1.4,0.2,a\n4.9,3,1.4,0.2,a\n6.3,3.3,6,2.5,b\n")
    assert (table.rows, table.names[0]) == (3, "column_1")
    assert "header_row" in table.warnings[0]


@pytest.mark.parametrize("header", ["2015,2016,2018,2019,2022", "0,1,2,3,4", "400,402,404,406,408"])
def test_names_may_be_numbers(header):
    assert table_of(header + "\n.5,.1,.7,.2,.9\n.3,.8,.2,.6,.4\n").names == header.split(",")


def test_row_names_and_bare_na_from_r():
    table = table_of('"wind" "x"\n"1" "north" 4\n"2" NA 5\n"3" "east" NA\n')
    assert contents(table) == {
        "column_1": [1, 2, 3],
        "wind": ["north", None, "east"],
        "x": [4, 5, None],
    }


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\n1.125\n\n3.375\n\n", {"x": [1.125, None, 3.375]}),
        ("full name\nJo Bo\nAl Co\n", {"full name": ["Jo Bo", "Al Co"]}),
        ("x^2,y\n1,2\n", {"x^2": [1], "y": [2]}),
        ("[mm],y\n1,2\n", {"[mm]": [1], "y": [2]}),
        ('a,b\n5" pipe,1\n6" pipe,2\n', {"a": ['5" pipe', '6" pipe'], "b": [1, 2]}),
        ('a,b\n"x\ny, ""z""",1\n', {"a": ['x\ny, "z"'], "b": [1]}),
        (
            "a,b,c\nx,1\ny,2,3\nNew York,,\n",
            {"a": ["x", "y", "New York"], "b": [1, 2, None], "c": [None, 3, None]},
        ),
        ("a,b\nTotal,1\nShell,2\nTotal,3\n", {"a": ["Total", "Shell", "Total"], "b": [1, 2, 3]}),
    ],
)
def test_lookalikes_are_not_misread(saved, expected):
    assert contents(table_of(saved)) == expected


def test_a_summary_below_the_data_does_not_become_the_table():
    rows = "".join(f"s{i % 2},{i}.5\n" for i in range(12))
    assert table_of(f"site,load\n{rows}\nsummary,value\nmean,6\n").names == ["site", "load"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", {}, "empty"),
        (b" \n,,\n", {}, "empty"),
        (b"a,b\n", {}, "no rows"),
        (b"a,b\n1,2\n3,4,5\n6,7\n", {}, r"Row 2 \(line 3\) has 3 cells"),
        (b"a,b\n1,2,3\n", {}, "Row 1 .* has 3 cells"),
        (b"a,b\n" + b"1,2\n" * 30_000 + b"1,2,3\n", {}, "Row 30,001 .* has 3 cells"),
        (b'a,b\n1,"x\n2,y\n', {}, "Line 2 has a quote"),
        (b'a,b\n1,"x\n2,y\n3,"z"\n', {}, "Line 2 has a quote"),
        (b"a,b\n" + b"1,2\n" * 30_000 + b'1,"x\n2,y\n', {}, "Line 30,002 has a quote"),
        (b"name,value\n1,x\0y\n", {}, "NUL"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "not text.*image/png"),
        (b"<!DOCTYPE html><html>", {}, "HTML"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "cut short"),
        (b"PK\x03\x04 and no more", {}, "damaged"),
        (zipped(a="x", b="y"), {}, "one table.*'a', 'b'"),
        (b"a\n\xff\n", {"encoding": "utf-8"}, "not all utf-8"),
        (b"a\n1\n", {"encoding": "zlib"}, "not a known text encoding"),
        (b"a\n1\n", {"header_row": 9}, "header_row"),
    ],
)
def test_bad_files_name_their_fault(data, options, message):
    with pytest.raises(InputError, match=message):
        table_of(data, **options)


def test_a_path_is_read(tmp_path):
    (tmp_path / "t.xlsx").write_text(CLEAN, "utf-8")
    assert contents(read_table(tmp_path / "t.xlsx")) == EXPECTED
    with pytest.raises(InputError, match="Cannot read"):
        read_table(str(tmp_path / "absent.csv"))


@pytest.mark.parametrize("marks", [",.", ";,", ";."])
@pytest.mark.parametrize(
    "late",
    ["7|2.5|a", "1.7|2|a", "00501|2|a", "7|oops|a", "?|NA|NA", "9999999999|1e3|a", "7|1'234|a"],
)
def test_a_large_file_reads_as_a_small_one_would(monkeypatch, marks, late):
    saved = "n|x|w\n" + "".join(f"{i % 50}|{i}.25|b\n" for i in range(150)) + late + "\n"
    saved = saved.translate(str.maketrans("|.", marks)).replace("'", "." if marks == ";," else "")
    as_text = table_of(saved)
    monkeypatch.setattr(delimited, "LARGE_FILE", 0)
    assert contents(table_of(saved)) == contents(as_text)
    assert table_of(saved)["x"].rule.decimal == as_text["x"].rule.decimal
    assert read_cells(saved.encode()).raw("x")[0] == f"0{marks[1]}25"


def test_whole_numbers_in_a_large_file_keep_its_decimal_mark(monkeypatch):
    monkeypatch.setattr(delimited, "LARGE_FILE", 0)
    assert table_of("n;x\n7;1.234,5\n9;2.345,5\n")["n"].rule.decimal == ","


@pytest.mark.parametrize("header", ["country,1/22/20,1/23/20", "name,1,2"])
def test_names_may_be_dates_or_counts(header):
    assert table_of(header + "\nPeru,5,9\nChad,7,3\n").names == header.split(",")


def test_a_last_row_called_total_stays_unless_it_adds_up():
    assert table_of("brand,price\nShell,1.5\nEsso,1.6\nTotal,1.4\n").rows == 3
    assert table_of("brand,price\nShell,1.5\nEsso,1.6\nTotal,3.1\n").rows == 2
