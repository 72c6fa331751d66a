import pytest

from tsnekit.io.archive import read_archive, write_archive
from tsnekit.prepare.stored import from_stored, to_stored


@pytest.fixture
def stored_and_loaded(tmp_path):
    """The recipe of a prepared table, after its way through a file. `damage` may change what was stored."""

    def through_file(prepared, damage=lambda stored: None):
        write_archive(tmp_path / "recipe", "recipe", 2, {"recipe": to_stored(prepared.recipe)})
        stored = read_archive(tmp_path / "recipe", "recipe", 2)["recipe"]
        damage(stored)
        return from_stored(stored, prepared.features.values.shape[1], version=2)

    return through_file
