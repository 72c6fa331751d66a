"""Which columns are features and which are carried along, from their roles and the user's choices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from tsnekit.io.gene_names import label_names
from tsnekit.io.table import Table, listed
from tsnekit.prepare.cofactors import Cofactors
from tsnekit.prepare.marker_names import markers_among
from tsnekit.prepare.missing import without_na
from tsnekit.prepare.names import aliases, match_names, matrix_names
from tsnekit.prepare.roles import Role, Roles, column_roles, matrix_roles, roles_beside_matrix
from tsnekit.prepare.series import numbered_series
from tsnekit.runtime.wording import option

Scale = Literal["auto", "none", "zscore", "rank", "counts"]


@dataclass(frozen=True)
class Choices:
    """What you say about a table's features. Whatever you leave out is worked out from the table.

    A name may be in any letter case, hold the wildcards * and ?, or be a list with commas.

    Parameters
    ----------
    columns : sequence of str
        The features. A column of text among them is encoded by its categories.
    exclude : sequence of str
        Columns to carry along, but not to map.
    color : sequence of str
        Columns or genes to colour by. Markers, genes and the columns of an array or a numbered series stay
        features. Any other column may be an outcome, so it is mapped only if `columns` names it.
    scale : {"auto", "none", "zscore", "rank", "counts"}, default "auto"
        How the features are put on one scale.
    na : sequence of str
        More words or codes that mean "missing".
    keep_values : sequence of str
        Numbers that look like such codes, but are real.
    cofactor : float, mapping or sequence of str
        For cytometry, the cofactor of the arcsinh: 150 for every marker, or "CD3=500" for one.
    compensate : bool, default True
        For cytometry, whether to undo the spillover that the file states.

    Examples
    --------
    >>> import pandas as pd
    >>> from tsnekit.io.columns import table_from_frame
    >>> from tsnekit.prepare.plan import prepare
    >>> frame = pd.DataFrame({"age": [31, 58, 44, 27], "debt": [90, 0, 25, 4], "home": ["rent", "own"] * 2})
    >>> prepare(table_from_frame(frame), Choices(columns=["age,home"])).recipe.columns
    ['age', 'home']
    """

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    color: Sequence[str] = ()
    scale: Scale = "auto"
    na: Sequence[str] = ()
    keep_values: Sequence[str] = ()
    cofactor: Cofactors = ()
    compensate: bool = True

    def __post_init__(self) -> None:
        if self.scale not in get_args(Scale):
            raise ValueError(f"{option('scale', self.scale)} is none of {', '.join(get_args(Scale))}.")
        for name in ("columns", "exclude", "color", "na", "keep_values"):
            # A lone string would otherwise be read letter by letter.
            if isinstance(given := getattr(self, name), str | int | float):
                object.__setattr__(self, name, (str(given),))


@dataclass(frozen=True)
class Selection:
    features: list[str]
    in_matrix: bool
    carried: Roles
    color: list[str]


def select(table: Table, choices: Choices, as_they_stand: bool = False) -> Selection:
    """`as_they_stand` says that every column of a matrix counts, as in a matrix of distances."""
    block = matrix_names(table.matrix)
    wanted, color, excluded = (
        match_names(getattr(choices, given), [*table.columns, *block], given, aliases(table))
        for given in ("columns", "color", "exclude")
    )
    barred: Roles = dict.fromkeys(excluded, Role.EXCLUDED)
    if table.matrix and set(wanted) <= set(block):
        roles = {} if wanted or as_they_stand else matrix_roles(table.matrix)
        features = [name for name in wanted or block if name not in barred and name not in roles]
        carried = roles_beside_matrix(table) | roles
        return _with_colors(Selection(features, True, carried, color))
    if outside := [name for name in wanted if name not in table.columns]:
        raise ValueError(
            f"{option('columns')} mixes columns of the matrix ({listed(outside)}) with those beside it."
        )

    columns = {name: without_na(column, choices.na) for name, column in table.columns.items()}
    if color and not table.cytometry:
        # "All columns" does not name the outcome.
        stay = _of_one_kind(table, choices).union(() if "*" in choices.columns else wanted)
        barred = {name: Role.COLOR for name in color if name not in stay} | barred
    if wanted:
        roles = dict.fromkeys(columns.keys() - set(wanted), Role.NOT_CHOSEN)
    else:
        roles = column_roles({name: c for name, c in columns.items() if name not in barred}, table)
    roles |= barred
    features = [name for name in wanted or columns if name not in roles]
    return _with_colors(Selection(features, False, {n: roles[n] for n in columns if n in roles}, color))


def with_genes(table: Table, color: Sequence[str], also_known: Sequence[str] = ()) -> tuple[Table, Roles]:
    """The table with a column for each gene that `color` names and that it does not hold; and those genes."""
    if table.genes is None or not color:
        return table, {}
    known = dict.fromkeys([*table.columns, *also_known, *matrix_names(table.matrix)])
    names = [*known, *(name for name in table.genes.names if name not in known)]
    wanted = [name for name in match_names(color, names, "color", aliases(table)) if name not in known]
    genes = table.genes.read(wanted) if wanted else {}
    return replace(table, columns={**table.columns, **genes}), dict.fromkeys(genes, Role.GENES)


def _of_one_kind(table: Table, choices: Choices) -> set[str]:
    """A table's genes, markers or numbered series, none of which is an outcome."""
    numeric = [name for name, column in table.columns.items() if column.numbers is not None]
    if choices.scale == "counts":
        return set(numeric) - label_names(numeric)
    return markers_among(numeric).union(*numbered_series(numeric)) if table.has_header else set()


def _with_colors(selection: Selection) -> Selection:
    """The output holds every column that colours the map, also one that is a feature."""
    mapped = set(selection.features)
    others = [name for name in selection.color if name not in selection.carried]
    added = {name: Role.MAPPED if name in mapped else Role.COLOR for name in others}
    return replace(selection, carried=selection.carried | added)
