import gzip
import io

import numpy as np
import pandas as pd
import pytest

from tsnekit.io.read import read_table
from tsnekit.io.table import ReadOptions

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "name": [f"item {i}" for i in range(30)],
        "length": rng.normal(5, 3, 30).round(2),
        "mass": rng.uniform(900, 5000, 30).round(1),
        "count": rng.integers(0, 9, 30),
    }
)
NUMERIC = ["length", "mass", "count"]
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines()
GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")


def read(text, **options):
    return read_table(io.BytesIO(text if isinstance(text, bytes) else text.encode()), ReadOptions(**options))


def lines(*rows):
    return "\n".join(rows) + "\n"


def numbers(table):
    return np.column_stack([c.numbers for c in table.columns.values() if c.numbers is not None])


def padded_with_commas(text):
    return lines(*(line + "," * (3 - line.count(",")) for line in text.splitlines()))


SAVED_AS = {
    "clean": CLEAN,
    "two files joined": lines(HEADER, *LINES[:9], f"\ufeff{HEADER}", *LINES[9:]),
    "settings with numbers above": lines("Gains,100,80,95", HEADER, *LINES),
    "a footnote from a sheet": lines(HEADER, *LINES, ",,,", "Source: a survey,,,", "All in mm,,,"),
    "mean and spread below": lines(HEADER, *LINES, f"Mean,,{FRAME.mass.mean():.1f},", "SD,3.1,1200,2.5"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": GERMAN,
    "padded by a spreadsheet": padded_with_commas(GERMAN),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands": FRAME.assign(mass=FRAME.mass.map("{:,.1f}".format)).to_csv(index=False),
    "currency": FRAME.assign(mass=FRAME.mass.map("${:,.2f}".format)).to_csv(index=False),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "gzipped": gzip.compress(CLEAN.encode()),
    "all quoted, with spaces": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "aligned with spaces": FRAME.assign(name='"' + FRAME.name + '"').to_string(index=False),
    "separator line": "sep=;\n" + GERMAN,
    "title": "Survey of 2024, final\n\n" + CLEAN,
    "padded title": "Survey,,,\nItems:,30,,\n,,,\n" + CLEAN,
    "group names": ",size,size,\n" + CLEAN,
    "units": lines(HEADER, ",mm,g,-", *LINES),
    "empty rows": lines(HEADER, "", *LINES[:5], ",,,", "  ", *LINES[5:], ",,,", ",,,"),
    "trailing separators": lines(HEADER, *(line + "," for line in LINES)),
    "total": CLEAN + f"Total,,{FRAME.mass.sum():.1f},\n",
    "footnote": CLEAN + "\nSource: our own survey\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(form):
    table = read(SAVED_AS[form])
    assert list(table.columns) == list(FRAME)
    assert table.columns["name"].entries.to_pylist() == list(FRAME.name)
    np.testing.assert_array_equal(numbers(table), FRAME[NUMERIC])
    assert not any(column.doubt for column in table.columns.values())


@pytest.mark.parametrize("seed", range(20))
def test_random_numbers_survive_any_dialect(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rng.integers(5, 40), rng.integers(2, 14))) * 10.0 ** rng.integers(-8, 8)
    sep, decimal = [(",", "."), (";", ","), ("\t", ","), (" ", "."), (";", ".")][seed % 5]
    frame = pd.DataFrame(values) if seed % 3 else pd.DataFrame(values).add_prefix("v")
    table = read(frame.to_csv(sep=sep, decimal=decimal, index=False, header=seed % 4 > 0))
    assert table.has_header == (seed % 4 > 0)
    np.testing.assert_array_equal(numbers(table), values)


@pytest.mark.parametrize("header", ['"","a","b"', '"a","b"', ",a,b"])
def test_row_names_of_r_and_pandas_do_not_shift_the_header(header):
    table = read(lines(header, '"x",1.5,2', '"y",2.5,4', '"z",0.5,7'))
    assert list(table.columns) == ["row_name", "a", "b"]
    assert list(table.columns["a"].numbers) == [1.5, 2.5, 0.5]


def test_numbers_may_be_names():
    body = ["x,0.5,0.25,0.7", "y,1.5,0.2,0.4", "z,0.1,3.5,0.9"]
    assert list(read(lines("gene,0,6,24", *body)).columns) == ["gene", "0", "6", "24"]
    assert read(lines("gene,0,6,24", *body), header=False).n_rows == 4
    assert read(lines(*body)).n_rows == 3
    assert read(lines(*body), header=True).n_rows == 2


@pytest.mark.parametrize("first", ["lost,,,", "lost,NA,NA,NA", "lost,failed,failed,failed"])
def test_a_first_row_without_numbers_is_kept(first):
    assert read(lines(HEADER, first, *LINES)).columns["name"].entries[0].as_py() == "lost"


def test_a_row_that_is_only_named_total_is_kept():
    assert read(CLEAN + "Total,1.5,1200.5,77\n").n_rows == 31


def test_an_empty_row_keeps_its_place_where_only_position_names_a_row():
    table = read("a,b\n1.5,2\n,\n2.5,1\n,\n")
    np.testing.assert_array_equal(table.columns["a"].numbers, [1.5, np.nan, 2.5])


def test_cells_may_hold_line_breaks_and_comments_may_be_left_off():
    table = read('a,b,comment\n1,5,"two\nlines"\n3,4\n2,9\n')
    assert table.columns["comment"].entries.to_pylist() == ["two\nlines", "", ""]


def test_a_lone_quotation_mark_in_a_tsv_is_text():
    table = read('a\tb\tword\n1\t5\t"\n3\t4\tx\n2\t9\ty\n7\t1\tz\n')
    assert table.columns["word"].entries.to_pylist() == ['"', "x", "y", "z"]


def test_thousands_or_decimals_is_left_in_doubt_until_told():
    text = "a;b\n1,234;5\n2,500;7\n"
    assert "decimal=','" in read(text).columns["a"].doubt
    assert list(read(text, decimal=",").columns["a"].numbers) == [1.234, 2.5]
    assert list(read(text, decimal=".").columns["a"].numbers) == [1234, 2500]
    assert list(read("a;b\n1.234;0,5\n987;7\n").columns["a"].numbers) == [1234, 987]


@pytest.mark.parametrize("form", ["[{}, {}, {}]", "[ {} {}\n  {}]", "({},{},{})"])
def test_vectors_in_text(form):
    values = rng.normal(size=(8, 3))
    frame = pd.DataFrame({"text": list("abcdefgh"), "embedding": [form.format(*row) for row in values]})
    frame.loc[2, "embedding"], values[2] = None, np.nan
    table = read(frame.to_csv(index=False))
    assert list(table.columns) == ["text"]
    np.testing.assert_array_equal(table.matrix.values, values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (lines(*(f'"{line}"' for line in CLEAN.splitlines())), "wrapped in quotes"),
        (lines(HEADER, *LINES[:9], f'"{LINES[9]}"', *LINES[10:]), "Line 11 .* wrapped in quotes"),
        (lines(HEADER, *LINES[:9], "short,1.5,3", *LINES[9:]), "Line 11 has 3 fields"),
        (lines(HEADER, *LINES[:9], "long,1,5,1000,3", *LINES[9:]), "Line 11 has 5 fields"),
        (lines("a,b,c", "1,2,x", "4,3,y", '5,1,"open', "7,2,z"), "Line 4 .* not closed"),
        (GERMAN.replace(";", ","), "4 names, but the rows have 6"),
        (CLEAN.replace("item", "café").encode("cp1252"), "encoding='cp1252'"),
        (gzip.compress(CLEAN.encode())[:-20], "Not a readable"),
        (lines("id,v", *(f'{i},"[0.1 0.2 ... 0.3]"' for i in range(5))), "cut short"),
        (lines("id,v", *(f'{i},"[1, 2, 3]"' for i in range(5)), '5,"[1, 2]"'), "2 numbers in row 6"),
    ],
)
def test_a_mangled_file_gets_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_another_encoding():
    table = read(CLEAN.replace("item", "café").encode("utf-16"), encoding="utf-16")
    assert table.columns["name"].entries[0].as_py() == "café 0"


def test_repeated_names_stay_apart():
    assert list(read("a,a,a_2\n1,5,3\n4,2,6\n").columns) == ["a", "a_3", "a_2"]


def test_last_rows_that_only_look_like_a_summary_or_a_footnote_stay():
    rated = [f"{line},5" for line in (*LINES, "Mean Streets,1.5,99,2", "Max,2.5,98,3")]
    assert read(lines(f"{HEADER},stars", *rated)).n_rows == 32
    assert read(lines(HEADER, *LINES, "unmeasured,,,")).n_rows == 31


def test_metadata_may_have_semicolons(tmp_path):
    (path := tmp_path / "about.csv").write_text(lines("word;kind", *["a;b"] * 30))
    assert list(read(CLEAN, metadata=path).columns) == [*FRAME, "word", "kind"]
