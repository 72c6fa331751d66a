"""Lets a killed fit go on where it was, to the same result.

PATH holds what the fit is of, its seed and the descent's state. P, which is large and never changes, is
written once to PATH.graph, and deleted when the fit ends.
"""

import hashlib
import logging
import time
from dataclasses import asdict, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tsnekit.graph.records import Affinities, Spotcheck
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.io.archive import read_archive, write_archive
from tsnekit.layout import Map
from tsnekit.layout.optimizers import State
from tsnekit.pipeline.settings import FitSettings

KIND, _GRAPH_KIND, VERSION = "tsnekit checkpoint", "tsnekit checkpoint's graph", 2
_RENUMBERED_ROWS = 320  # from so many on, version 1 had a numbering of its own, which it kept only with P
_LEAST_PAUSE = 1.0  # seconds between two writes of the state
_PAUSE_PER_WRITE = 20  # so that writing takes a twentieth of the time at most


class Checkpoint:
    """Without a path, it starts empty and writes nothing."""

    def __init__(
        self, path: str | PathLike[str] | None, X: Matrix, hashes: np.ndarray, asked: FitSettings, seed: int
    ) -> None:
        """`hashes` are those of X's rows. `seed` serves unless the file has one already."""
        self._path, self._graph_path, self._due = Path(path) if path else None, Path(f"{path}.graph"), 0.0
        self._stored: dict[str, Any] = {"version": VERSION, "seed": seed}
        if self._path is None:
            return
        data = digest_of(X, hashes)
        if not self._path.exists():
            self._write(data=data, settings=_digests(asked, X))
            return
        self._stored = read_archive(self._path, KIND, VERSION)
        theirs = {"separation": _digest(0)} | self._stored["settings"]
        ours = _digests(self.applied_to(asked), X)
        others = [name for name, value in sorted(theirs.items()) if ours.get(name) != value]
        if self._stored["data"] != data or others:
            source = "other data" if self._stored["data"] != data else f"other settings ({', '.join(others)})"
            raise ValueError(f"The checkpoint {path} comes from {source}. Delete it, or choose another path.")

    def applied_to(self, settings: FitSettings) -> FitSettings:
        """A run of version 1 had no separation, and goes on without."""
        is_older = self._stored["version"] == 1 and settings.separation == "auto"
        return replace(settings, separation=0) if is_older else settings

    @property
    def seed(self) -> int:
        return self._stored["seed"]

    @property
    def recall(self) -> float:
        return self._stored["recall"]

    @property
    def result(self) -> Map | None:
        return Map(**self._stored["result"]) if "result" in self._stored else None

    @property
    def state(self) -> State | None:
        return State(**self._stored["state"]) if "state" in self._stored else None

    def affinities(self) -> Affinities | None:
        if "recall" not in self._stored or not self._graph_path.exists():
            return None
        stored = read_archive(self._graph_path, _GRAPH_KIND, VERSION)
        if stored["owner"] != self._owner:
            return None
        rows, graph = stored["checked_rows"], stored["checked"]
        check = None if rows is None else Spotcheck(rows, SparseRows(**graph))
        conditional = SparseRows(**stored["conditional"])
        return Affinities(conditional, stored["order"], check, stored["log_radii"], self.recall)

    def keep_affinities(self, affinities: Affinities) -> Affinities:
        """Returns them with the numbering of the stored state, if P had to be found a second time."""
        if "order" in self._stored:
            affinities = replace(affinities, order=self._stored["order"])
        elif "state" in self._stored and len(affinities) >= _RENUMBERED_ROWS:
            del self._stored["state"]
            logging.getLogger("tsnekit").warning("%s is gone, so the fit starts again.", self._graph_path)
        if self._path:
            if self._graph_path.exists():  # raises rather than overwrite a file that is not ours
                read_archive(self._graph_path, _GRAPH_KIND, VERSION)
            check = affinities.spotcheck
            contents = {
                "owner": self._owner,
                "conditional": vars(affinities.conditional),
                "order": affinities.order,
                "log_radii": affinities.log_radii,
                "checked_rows": check and check.rows,
                "checked": check and vars(check.graph),
            }
            write_archive(self._graph_path, _GRAPH_KIND, VERSION, contents)
        self._write(recall=affinities.recall, order=affinities.order)
        return affinities

    def keep_state(self, state: State) -> None:
        if self._path and (began := time.monotonic()) >= self._due:
            self._write(state=vars(state))
            self._due = began + max(_LEAST_PAUSE, _PAUSE_PER_WRITE * (time.monotonic() - began))

    def keep_result(self, result: Map) -> None:
        if self._path and result.outcome != "stopped":  # a run that its callback stopped can still go on
            self._stored.pop("state", None)
            self._write(result=asdict(result))
            self._graph_path.unlink(missing_ok=True)

    @property
    def _owner(self) -> list[Any]:
        return [self._stored[key] for key in ("data", "settings", "seed")]

    def _write(self, **news: Any) -> None:
        """A run keeps the version that it began with."""
        self._stored |= news
        if self._path:
            write_archive(self._path, KIND, self._stored["version"], self._stored)


def digest_of(X: Matrix, hashes: np.ndarray) -> str:
    return f"{X.shape} {hashlib.sha256(hashes.data).hexdigest()}"


def _digests(settings: FitSettings, X: Matrix) -> dict[str, str]:
    digests = {name: _digest(value) for name, value in vars(settings).items()}
    if callable(settings.metric):  # known by what it gives, since many are called <lambda>
        from tsnekit.quality.points import Points

        some = Points(X[:8], settings.distance).among(np.arange(min(X.shape[0], 8)))
        digests["metric"] = _hash(some.astype(np.float32))
    return digests


def _digest(value: Any) -> str:
    if isinstance(value, str | None):
        return str(value)
    if isinstance(value, Real):
        return repr(float(value))
    if isinstance(
        value, np.random.RandomState | np.random.Generator
    ):  # it has moved on since the first attempt
        return type(value).__name__
    return "a function" if callable(value) else _hash(value)


def _hash(value: Any) -> str:
    import joblib

    return str(joblib.hash(value))
