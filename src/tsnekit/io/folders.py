"""Finds the files that belong together in the output of Cell Ranger, STARsolo, kallisto, Spark or GEO."""

import re
from pathlib import Path

from tsnekit.io.streams import suffix_of
from tsnekit.io.table import listed

_DEPTH = 4  # From a run's folder: outs/filtered_gene_bc_matrices/hg19/matrix.mtx
_FOR_CELLS = {"barcodes", "barcode", "cells", "cell", "cellnames", "colnames"}
_FOR_GENES = {"features", "feature", "genes", "gene", "genenames", "rownames", "peaks"}
_FOR_EITHER = {*_FOR_CELLS, *_FOR_GENES, "all", "names", "metadata"}


def files_in(folder: Path) -> list[Path]:
    """The one count matrix that the folder stands for, or else the parts of a Parquet table."""
    for depth in range(_DEPTH):
        if found := sorted(filter(_is_count_matrix, folder.glob("*/" * depth + "[!.]*"))):
            break
    else:
        if parts := sorted(folder.glob("[!._]*.parquet")):
            return parts
        raise ValueError(f"{folder} is a folder without a matrix.mtx, a 10x .h5 or Parquet files.")
    # The filtered matrix has only the droplets with cells. One matrix is often stored in both formats.
    preferences = (
        lambda path: "filtered" in _words(str(path.relative_to(folder))),
        lambda path: "gene" in map(str.lower, path.relative_to(folder).parts),
        lambda path: path.name.lower().startswith("matrix."),
    )
    for is_preferred in preferences:
        found = [path for path in found if is_preferred(path)] or found
    if len(found) > 1:
        names = listed(path.relative_to(folder) for path in found)
        raise ValueError(f"{folder} holds several matrices. Give one of them: {names}")
    return found


def companions(matrix: Path) -> tuple[Path | None, Path | None]:
    """The files that name a matrix's cells and its genes, such as GSM1_lung_barcodes.tsv.gz."""
    own = _sample_words(matrix)
    texts = sorted(
        path
        for path in matrix.parent.glob("[!.]*")
        if suffix_of(path) in (".tsv", ".txt", ".csv") and _sample_words(path) <= own
    )

    def find(role: set[str]) -> Path | None:
        # In kallisto's cells_x_genes.barcodes.txt, the last such word tells.
        last = {path: [w for w in _words(path.name) if w in _FOR_CELLS | _FOR_GENES][-1:] for path in texts}
        named = [path for path in texts if role.intersection(last[path])]
        # Files that name the sample beat those that all samples share.
        return max(
            named, key=lambda path: (len(_sample_words(path)), "metadata" not in path.name), default=None
        )

    return find(_FOR_CELLS), find(_FOR_GENES)


def _is_count_matrix(path: Path) -> bool:
    suffix = suffix_of(path)
    return path.is_file() and (suffix == ".mtx" or (suffix == ".h5" and "matri" in path.name.lower()))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(barcodes|features|genes|matrix)", r"_\1", name.lower()))


def _sample_words(path: Path) -> set[str]:
    """What a name says besides its file's role and format. GEO names shared files after the whole series."""
    words = _words(path.name.lower().removesuffix(".gz").rpartition(".")[0])
    return {word for word in words if word not in _FOR_EITHER and not re.fullmatch(r"gse\d+", word)}
