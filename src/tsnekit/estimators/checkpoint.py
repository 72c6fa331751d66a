"""Lets a killed fit go on where it was, to the same result.

PATH holds what the fit is of, its seed and the descent's state. P, which is large and never changes, is
written once to PATH.graph, and deleted when the fit ends.
"""

import hashlib
import time
from dataclasses import asdict
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from tsnekit.graph.distinct import row_hashes
from tsnekit.graph.records import Affinities, Spotcheck
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.io.archive import read_archive, write_archive
from tsnekit.layout import Map
from tsnekit.layout.optimizers import State
from tsnekit.quality.points import Points

_KIND, _GRAPH_KIND, _VERSION = "tsnekit checkpoint", "tsnekit checkpoint's graph", 1
_LEAST_PAUSE = 1.0  # seconds between two writes of the state
_PAUSE_PER_WRITE = 20  # so that writing takes a twentieth of the time at most


class Checkpoint:
    def __init__(self, path: str | PathLike[str], X: Matrix, parameters: dict[str, Any], seed: int) -> None:
        """`parameters` are those that shape the result. `seed` serves unless the file has one already."""
        self._path, self._graph_path, self._due = Path(path), Path(f"{Path(path)}.graph"), 0.0
        data = f"{X.shape} {hashlib.sha256(row_hashes(X).data).hexdigest()}"
        settings = {name: _digest(value) for name, value in parameters.items()}
        if callable(metric := parameters["metric"]):  # known by what it gives, since many are called <lambda>
            some = Points(X[:8], metric, parameters["metric_params"]).among(np.arange(min(X.shape[0], 8)))
            settings["metric"] = joblib.hash(some.astype(np.float32))
        if not self._path.exists():
            self._stored: dict[str, Any] = {"data": data, "settings": settings, "seed": seed}
            self._write()
            return
        self._stored = read_archive(self._path, _KIND, _VERSION)
        others = [name for name, value in self._stored["settings"].items() if settings.get(name) != value]
        if self._stored["data"] != data or others:
            source = "other data" if self._stored["data"] != data else f"other settings ({', '.join(others)})"
            raise ValueError(
                f"The checkpoint {self._path} comes from {source}. Delete it, or choose another path."
            )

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
        stored = read_archive(self._graph_path, _GRAPH_KIND, _VERSION)
        if stored["owner"] != self._owner:
            return None
        rows, graph = stored["checked_rows"], stored["checked"]
        check = None if rows is None else Spotcheck(rows, SparseRows(**graph))
        return Affinities(SparseRows(**stored["conditional"]), stored["order"], check, stored["log_radii"])

    def keep_affinities(self, affinities: Affinities, recall: float) -> None:
        if self._graph_path.exists():  # raises rather than overwrite a file that is not ours
            read_archive(self._graph_path, _GRAPH_KIND, _VERSION)
        check = affinities.spotcheck
        contents = {
            "owner": self._owner,
            "conditional": vars(affinities.conditional),
            "order": affinities.order,
            "log_radii": affinities.log_radii,
            "checked_rows": check and check.rows,
            "checked": check and vars(check.graph),
        }
        write_archive(self._graph_path, _GRAPH_KIND, _VERSION, contents)
        self._write(recall=recall)

    def keep_state(self, state: State) -> None:
        if (began := time.monotonic()) >= self._due:
            self._write(state=vars(state))
            self._due = began + max(_LEAST_PAUSE, _PAUSE_PER_WRITE * (time.monotonic() - began))

    def keep_result(self, result: Map) -> None:
        if result.outcome != "stopped":  # a run that its callback stopped can still go on
            self._stored.pop("state", None)
            self._write(result=asdict(result))
            self._graph_path.unlink(missing_ok=True)

    @property
    def _owner(self) -> list[Any]:
        return [self._stored[key] for key in ("data", "settings", "seed")]

    def _write(self, **news: Any) -> None:
        self._stored |= news
        write_archive(self._path, _KIND, _VERSION, self._stored)


def _digest(value: Any) -> str:
    if isinstance(value, str | None):
        return str(value)
    if isinstance(value, Real):
        return repr(float(value))
    if isinstance(value, np.random.RandomState):  # it has moved on since the first attempt
        return "RandomState"
    return getattr(value, "__qualname__", type(value).__name__) if callable(value) else joblib.hash(value)
