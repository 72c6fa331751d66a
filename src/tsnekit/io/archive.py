"""One file of arrays and JSON: a zip of `contents.json` and .npy files. Reading one runs no code."""

import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tsnekit.io.atomic import atomic_write, check_writable
from tsnekit.runtime import memory

_CONTENTS = "contents.json"
_ARRAY = "$array"


def write_archive(path: Path, kind: str, version: int, contents: Mapping[str, Any]) -> None:
    """`contents` holds JSON values, with numeric arrays at any depth. Equal contents give equal bytes."""
    arrays: dict[str, np.ndarray] = {}

    def encoded(value: Any, name: str) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, Mapping):
            return {key: encoded(item, f"{name}{key}/") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [encoded(item, f"{name}{place}/") for place, item in enumerate(value)]
        if (array := np.asarray(value)).dtype.kind not in "biuf":
            raise ValueError(
                f"Cannot store {name[:-1]}: a {type(value).__name__} is neither numbers nor text."
            )
        arrays[member := f"{name[:-1]}.npy"] = array
        return {_ARRAY: member}

    text = json.dumps({"format": kind, "version": version, **encoded(contents, "")}, indent=1)
    check_writable(path)
    with atomic_write(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_CONTENTS), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(path: Path, kind: str, newest_version: int) -> dict[str, Any]:
    """The contents, with their "version". A cut, damaged, foreign or newer file is a ValueError."""
    with path.open("rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise ValueError(f"{path} is not a {kind}.")
        try:
            with zipfile.ZipFile(file) as archive:
                needed = sum(member.file_size for member in archive.infolist())
                memory.require(needed, f"Opening {path}", "Open it on a larger machine.")
                head = json.loads(archive.read(_CONTENTS)) if _CONTENTS in archive.namelist() else {}
                is_ours = isinstance(head, dict) and head.get("format") == kind
                if is_ours and head["version"] <= newest_version:
                    return _decoded(head, archive)
        except memory.TooLarge:
            raise
        except Exception as error:  # zipfile, json and numpy each have their own for bytes that make no sense
            raise ValueError(f"{path} is cut short or damaged ({error}).") from error
    if not is_ours:
        raise ValueError(f"{path} is not a {kind}.")
    raise ValueError(
        f"{path} comes from a newer tsnekit: its format is version {head['version']}, and this release reads "
        f"up to version {newest_version}. Update tsnekit."
    )


def _decoded(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decoded(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY not in value:
        return {key: _decoded(item, archive) for key, item in value.items()}
    with archive.open(value[_ARRAY]) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # zipfile tests a member's checksum only on reaching its end.
        if member.read(1) or array.dtype.kind not in "biuf":
            raise ValueError(f"{value[_ARRAY]} is not a plain array of numbers")
    return array if array.ndim else array.item()
