"""The result of `find_groups`."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tsnekit.analysis.groups.descriptors import Kind
from tsnekit.analysis.groups.names import PARTLY, numbered
from tsnekit.analysis.groups.traits import Traits
from tsnekit.pipeline.labels import Labels

if TYPE_CHECKING:
    import pandas as pd

_LISTED = 25  # traits of each group and kind
_PROFILE = ("feature", "scale", "mean", "others_mean", "effect", "share", "others_share")


@dataclass(frozen=True, repr=False, eq=False)
class Groups:
    """What `find_groups` found. Print it to read it. Groups are numbered from 0, the largest first.

    Attributes
    ----------
    labels : int array of shape (n_samples,)
        Each row's group.
    names : list of str
        All different. A group that nothing sets apart is called "group 3".
    is_distinct : bool array
        Whether a gap in the data parts the group from all others.
    blends_into : list of lists of int
        For a group that is part of a continuum, its neighbours there, the closest first.
    traits : list of Traits
        The numbers behind `profile`, as arrays.
    fine : Groups or None
        Smaller groups, each of which lies within one of these.

    Examples
    --------
    >>> import tsnekit
    >>> tsnekit.find_groups(tsnekit.datasets.blobs().X).is_distinct.all()
    np.True_
    """

    labels: np.ndarray
    names: list[str]
    is_distinct: np.ndarray
    blends_into: list[list[int]]
    traits: list[Traits] = field(default_factory=list)
    fine: "Groups | None" = None

    @property
    def sizes(self) -> np.ndarray:
        """The number of rows in each group."""
        return np.bincount(self.labels)

    @property
    def is_named(self) -> np.ndarray:
        """For each group, whether something sets it apart."""
        return np.array([name != numbered(group) for group, name in enumerate(self.names)])

    @property
    def regions(self) -> np.ndarray:
        """For each row outside the distinct groups, the name of its region, or None. `plot` takes these."""
        names = np.where(self.is_named, np.array(self.names, object), np.array(None))[self.labels]
        if self.fine and len(self.names) > 1:  # a group with no one subject has parts that have one
            is_vague = ~self.is_named | [name.endswith(PARTLY) for name in self.names]
            finer = np.where(self.fine.is_named, np.array(self.fine.names, object), np.array(None))
            names = np.where(is_vague[self.labels], finer[self.fine.labels], names)
        return np.where(self.is_distinct[self.labels], np.array(None), names)

    def table(self, labels: Any = None) -> "pd.DataFrame":
        """List the groups.

        Parameters
        ----------
        labels : sequence, optional
            A known class for each row.

        Returns
        -------
        DataFrame
            `cluster`, `cluster_name`, `size`, `distinct`, `blends_into`, and with labels `make_up`.

        Examples
        --------
        >>> import tsnekit
        >>> groups = tsnekit.find_groups(tsnekit.datasets.blobs().X)
        >>> groups.table(["cat"] * len(groups.labels)).make_up[0]
        '100% cat'
        """
        import pandas as pd

        columns = {
            "cluster": np.arange(len(self.names)),
            "cluster_name": self.names,
            "size": self.sizes,
            "distinct": self.is_distinct,
            "blends_into": [" ".join(map(str, others)) for others in self.blends_into],
        }
        if labels is not None:
            columns["make_up"] = make_up(self, Labels.of(labels, len(self.labels)))
        return pd.DataFrame(columns)

    def profile(self, labels: Any = None) -> "pd.DataFrame":
        """Say what defines each group. There are no p-values, since the same data formed the groups.

        Parameters
        ----------
        labels : sequence, optional
            A known class for each row.

        Returns
        -------
        DataFrame
            The columns of `table`, repeated for each `feature`, the strongest first. `mean` and `others_mean`
            are in the feature's own units, and `effect` is their difference in standard deviations. `share`
            and `others_share` count the rows that have the word, category, gene or marker, or whose number
            is above the median.

        Examples
        --------
        >>> import pandas as pd, tsnekit
        >>> frame = pd.DataFrame({"weight": [*range(20), *range(100, 120)]})
        >>> tsnekit.find_groups(frame).profile()["mean"].tolist()
        [9.5, 109.5]
        """
        import pandas as pd

        rows = [
            (
                group,
                feature_name(traits, column),
                traits.scale,
                *(getattr(traits, name)[group, column] for name in _PROFILE[2:]),
            )
            for traits in self.traits
            for group, columns in enumerate(_listed(traits))
            for column in columns
        ]
        found = pd.DataFrame(rows, columns=["cluster", *_PROFILE]).astype({"cluster": int})
        found = found.sort_values("effect", key=np.abs, ascending=False, kind="stable")
        return self.table(labels).merge(found, how="left", on="cluster")

    def __repr__(self) -> str:
        return "\n".join(summary(self))


def feature_name(traits: Traits, column: int) -> str:
    return f"{traits.column}: {traits.names[column]}" if traits.column else traits.names[column]


def make_up(groups: Groups, labels: Labels) -> list[str]:
    """For each group, its three commonest labels, down to a twentieth of its rows."""
    counts, texts = labels.counts(groups.labels, len(groups.names)), []
    for group, size in enumerate(groups.sizes):
        span = slice(*counts.indptr[group : group + 2])
        pairs = sorted(zip(-counts.data[span] / size, counts.indices[span], strict=True))[:3]
        texts.append(
            ", ".join(f"{-share:.0%} {labels.names[code]}" for share, code in pairs if -share >= 0.05)
        )
    return texts


def summary(groups: Groups, labels: Labels | None = None, most: int = 30) -> list[str]:
    count, distinct = len(groups.names), int(groups.is_distinct.sum())
    if count == 1:
        return ["Groups: none. The rows form one cloud."]
    if not distinct and not groups.is_named.any():
        lines = [f"Groups: none is distinct. These {count} only divide one continuum."]
    else:
        rest = f", and {count - distinct} that blend into others" * (distinct < count)
        lines = [f"Groups: {distinct or 'none'} distinct{rest}."]
    for group, text in enumerate(facts(groups, labels)[:most]):
        lines.append(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", f"{group:>4}  {groups.names[group]}: {text}"))
    return lines + [f"      and {count - most:,} smaller ones"] * (count > most)


def facts(groups: Groups, labels: Labels | None) -> list[str]:
    """For each group, its size, whether it is distinct, and its make-up."""
    shares = make_up(groups, labels) if labels else [""] * len(groups.names)
    borders = [
        f"blends into {', '.join(map(str, others[:4]))}" if others else "distinct"
        for others in groups.blends_into
    ]
    return [
        "; ".join(filter(None, (f"{size:,} rows", *rest)))
        for size, *rest in zip(groups.sizes, borders, shares, strict=True)
    ]


def leading_effects(
    groups: Groups, most_groups: int = 50, most_features: int = 60
) -> tuple[np.ndarray, list[str]]:
    """Each group's strongest features, ordered by the group that has most of each, and their effects."""
    if not groups.traits:
        return np.empty((0, 0)), []
    names = [feature_name(traits, column) for traits in groups.traits for column in range(len(traits.names))]
    effects = np.hstack([traits.effect for traits in groups.traits])[:most_groups]
    # A group's want of a word or a gene says little.
    signed = [traits.kind in (Kind.NUMBERS, Kind.MARKERS) for traits in groups.traits for _ in traits.names]
    ranked = np.argsort(-np.where(signed, np.abs(effects), effects), axis=1, kind="stable")
    chosen = np.array(list(dict.fromkeys(ranked.T.ravel()))[:most_features])
    chosen = chosen[np.argsort(effects[:, chosen].argmax(axis=0), kind="stable")]
    return effects[:, chosen], [names[column] for column in chosen]


def _listed(traits: Traits) -> list[np.ndarray]:
    """Every measurement of a narrow table, and otherwise what each group has most of."""
    strength = traits.strength
    order = np.argsort(-strength, axis=1, kind="stable")
    if traits.kind in (Kind.NUMBERS, Kind.MARKERS):
        return list(order[:, : 4 * _LISTED])
    return [best[strength[group, best] > 0] for group, best in enumerate(order[:, :_LISTED])]
