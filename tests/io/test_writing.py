import csv
import io

import pyarrow as pa
import pytest

from tsnekit.io.atomic import atomic_write, check_writable
from tsnekit.io.write import write_delimited


def written(columns, sep=","):
    file = io.BytesIO()
    write_delimited(pa.table(columns), file, sep)
    return list(csv.reader(io.StringIO(file.getvalue().decode()), delimiter=sep))


@pytest.mark.parametrize("sep", [",", "\t"])
@pytest.mark.parametrize(
    "entry", ["007", "-5", "-2,5", "+1e-3", "-", "+/+", "CD4+", 'a "b"', "a,\tb\nc", "é"]
)
def test_text_is_written_as_typed(entry, sep):
    assert written({entry: [entry], "x": [-0.5]}, sep) == [[entry, "x"], [entry, "-0.5"]]


@pytest.mark.parametrize("entry", ["=1+1", " =A1", "@SUM(A1)", "+A1", "-2+3"])
def test_a_formula_stays_text(entry):
    assert written({entry: pa.array([entry]).dictionary_encode()}) == [[f"'{entry}"], [f"'{entry}"]]


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with atomic_write(path) as draft:
        draft.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]


def test_unwritable_paths_are_known_beforehand(tmp_path):
    check_writable(tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="no folder"):
        check_writable(tmp_path / "absent" / "a.csv")
    with pytest.raises(ValueError, match="is a folder"):
        check_writable(tmp_path)
