import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.mark.parametrize("python", ["3.11", "3.13", "3.14"])
@pytest.mark.parametrize("platform", ["linux", "win32", "darwin"])
def test_numpy_is_held_back_exactly_where_numba_cuda_is_installed(python, platform):
    """numba-cuda 0.30 uses numpy.row_stack, which NumPy 2.5 lacks, and declares no bound of its own."""
    machine = {"python_version": python, "sys_platform": platform}
    for extra, lines in PROJECT["optional-dependencies"].items():
        listed = map(Requirement, [*PROJECT["dependencies"], *lines])
        needs = [need for need in listed if not need.marker or need.marker.evaluate(machine)]
        allowed = [
            version
            for version in ("2.4.6", "2.5.0")
            if all(version in need.specifier for need in needs if need.name == "numpy")
        ]
        has_numba_cuda = any(need.name == "numba-cuda" for need in needs)
        assert allowed == (["2.4.6"] if has_numba_cuda else ["2.4.6", "2.5.0"]), extra
