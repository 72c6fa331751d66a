import csv
import errno
import io
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import pyarrow as pa
import pytest

from tsnekit.io.atomic import atomic_write, check_writable
from tsnekit.io.write import write_delimited

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits")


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


def in_a_process(code, folder):
    return subprocess.run([sys.executable, "-c", dedent(code)], cwd=folder, capture_output=True, text=True)


@posix_only
def test_writes_that_run_out_of_room_name_the_file_and_leave_nothing(tmp_path):
    code = """
        import resource
        from pathlib import Path
        import anndata, numpy as np, pyarrow as pa, pyarrow.parquet
        from tsnekit.io.atomic import atomic_write
        from tsnekit.io.write import write_delimited
        from tsnekit.io.write_h5ad import write_h5ad

        Y = np.random.default_rng(0).random((3000, 2))
        table, original = pa.table({"x": Y[:, 0]}), Path("in.h5ad")
        write_h5ad(original, {"X_tsne": Y}, {}, {}, None)

        def csv(draft):
            with draft.open("wb") as file:
                write_delimited(table, file)

        def h5ad(source):
            return lambda draft: write_h5ad(draft, {"X_tsne": Y, "X_pca": Y}, {}, {"x": table["x"]}, source)

        writers = {"a.csv": csv, "a.parquet": lambda draft: pyarrow.parquet.write_table(table, draft)}
        writers |= {"new.h5ad": h5ad(None), "copy.h5ad": h5ad(original), "grown.h5ad": h5ad(original)}
        for name, write in writers.items():
            room = original.stat().st_size + 100 if name == "grown.h5ad" else 8192
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
            try:
                with atomic_write(Path(name)) as draft:
                    write(draft)
            except OSError as error:
                print(error.filename, error.strerror)
    """
    done = in_a_process(code, tmp_path)
    assert done.returncode == 0, done.stderr
    names = ["a.csv", "a.parquet", "new.h5ad", "copy.h5ad", "grown.h5ad"]
    assert done.stdout.splitlines() == [f"{name} {os.strerror(errno.EFBIG)}" for name in names]
    assert [path.name for path in tmp_path.iterdir()] == ["in.h5ad"]


@posix_only
def test_a_terminated_process_leaves_no_draft_of_a_file_or_a_folder(tmp_path):
    pytest.importorskip("dask")
    code = """
        import signal
        from pathlib import Path
        from tsnekit.io.atomic import atomic_write
        from tsnekit.backends.dask.parts import new_folder

        with new_folder(Path("parts"), 2) as parts, atomic_write(Path("a.csv")) as draft:
            parts[0].write_text("half")
            draft.write_text("half")
            signal.raise_signal(signal.SIGTERM)
            print("survived")
    """
    done = in_a_process(code, tmp_path)
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("handler", [signal.SIG_DFL, lambda *_: None])
def test_a_program_keeps_its_own_signal_handler(tmp_path, handler):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with atomic_write(tmp_path / "a.csv"):
            assert (signal.getsignal(signal.SIGTERM) is handler) == callable(handler)
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, before)


def test_any_thread_may_write(tmp_path):
    def write():
        with atomic_write(tmp_path / "a.csv") as draft:
            draft.write_text("new")

    with ThreadPoolExecutor() as pool:
        pool.submit(write).result()
    assert (tmp_path / "a.csv").read_text() == "new"
