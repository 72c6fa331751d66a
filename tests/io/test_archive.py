import io
import json
import zipfile

import numpy as np
import pytest

from tsnekit.io.archive import read_archive, write_archive

CONTENTS = {
    "text": "é\n",
    "numbers": [1, 0.1, np.inf, np.float32(0.5), None, True],
    "deep": {"grid": np.asfortranarray(np.arange(6.0).reshape(2, 3)), "none": np.zeros((0, 2), bool)},
}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "file", "test file", 2, CONTENTS)
    return tmp_path / "file"


def test_contents_come_back_and_the_file_is_plain_json_and_arrays(path):
    np.testing.assert_equal(
        read_archive(path, "test file", 3), CONTENTS | {"format": "test file", "version": 2}
    )
    with np.load(path) as plain:
        assert json.loads(plain["contents.json"], parse_constant=pytest.fail)["text"] == "é\n"
        assert np.array_equal(plain["deep/grid"], CONTENTS["deep"]["grid"])


def test_every_cut_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short"):
            read_archive(path, "test file", 2)


def test_no_changed_byte_gives_other_contents(path):
    whole, expected, refused = path.read_bytes(), read_archive(path, "test file", 2), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 3]) + whole[place + 1 :])
        try:
            contents = read_archive(path, "test file", 2)
        except ValueError:
            refused += 1
        else:
            np.testing.assert_equal(contents, expected)
    assert refused > len(whole) / 2


def test_foreign_and_newer_files(path, tmp_path):
    np.savez(tmp_path / "other.npz", x=[1])
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    for other in (path, tmp_path / "other.npz", tmp_path / "other.csv"):
        with pytest.raises(ValueError, match="is not a map"):
            read_archive(other, "map", 2)
    with pytest.raises(ValueError, match=r"newer tsnekit.*version 2.*up to version 1"):
        read_archive(path, "test file", 1)


def test_a_pickled_array_is_refused(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("contents.json", '{"format": "map", "version": 1, "x": {"$array": "x.npy"}}')
        archive.writestr("x.npy", pickled.getvalue())
    with pytest.raises(ValueError, match="allow_pickle"):
        read_archive(path, "map", 1)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full_disk(*arguments, **keywords):
        raise OSError("No space left")

    before = path.read_bytes()
    with pytest.raises(ValueError, match="Cannot store deep/f: a builtin"):
        write_archive(path, "test file", 2, {"deep": {"f": len}})
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_archive(path, "test file", 2, CONTENTS)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
