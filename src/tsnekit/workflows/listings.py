"""What a map tells of its groups and rows, as tables for the file's owner."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tsnekit.analysis.groups.second_look import near_duplicates, suspect_labels
from tsnekit.io.table import unique_names
from tsnekit.prepare.cytometry import MarkerTransform
from tsnekit.runtime.wording import option
from tsnekit.workflows.groups import Naming
from tsnekit.workflows.result import Result


def label_to_check(naming: Naming) -> str:
    if (name := naming.label()) is None:
        raise ValueError(f"{option('suspects')} needs a column of labels. Name it with {option('labels')}.")
    return name


def profile_table(result: Result) -> pa.Table:
    assert result.groups and result.naming
    profile = result.groups.profile(result.naming.shown_labels())
    if markers := result.prepared.recipe.markers:
        profile = _in_intensities(profile, markers)
    return _rounded(profile.round({"effect": 2, "share": 3, "others_share": 3}))


def suspects_table(result: Result) -> pa.Table:
    assert result.naming
    return _in_file(result, suspect_labels(result.fit, result.naming.labels(label_to_check(result.naming))))


def duplicates_table(result: Result) -> pa.Table:
    assert result.naming
    name = result.naming.label()
    return _in_file(result, near_duplicates(result.fit, result.naming.labels(name) if name else None))


def _in_intensities(profile: pd.DataFrame, markers: MarkerTransform) -> pd.DataFrame:
    """The means with their arcsinh undone. Effects and shares stay those of the values that were mapped."""
    cofactors = profile["feature"].map(dict(zip(markers.markers, markers.cofactors or (), strict=False)))
    means = {
        name: profile[name].mask(cofactors > 0, cofactors * np.sinh(profile[name].where(cofactors > 0)))
        for name in ("mean", "others_mean")
    }
    return profile.assign(**means, scale=profile["scale"].mask(cofactors.notna(), ""))


def _rounded(frame: pd.DataFrame) -> pa.Table:
    """To the seven digits that a reader may want."""
    floats = dict.fromkeys(frame.select_dtypes(float).columns, np.float32)
    return pa.Table.from_pandas(frame.astype(floats), preserve_index=False)


def _in_file(result: Result, found: pd.DataFrame) -> pa.Table:
    """Rows count from 1, as on the page, and have their carried columns beside them."""
    rows = np.flatnonzero(result.prepared.features.has_values)[found["row"]]
    own = _rounded(found.assign(row=rows + 1))
    carried = result.carried()
    columns = [*own.columns, *(entries.take(rows) for entries in carried.values())]
    return pa.table(columns, unique_names([*own.column_names, *carried]))
