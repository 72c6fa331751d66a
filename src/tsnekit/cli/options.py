"""Groups of flags that several commands share. Each flag is named as the field or parameter that it sets."""

import codecs
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import IO, Any, TypeVar

import click
from click import option

Record = TypeVar("Record")

NEW_FILE = click.Path(path_type=Path)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def take(record: type[Record], flags: dict[str, Any]) -> Record:
    """Moves the flags that are fields of `record` into one."""
    return record(**{f.name: flags.pop(f.name) for f in fields(record) if f.name in flags})  # type: ignore[arg-type]


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _source(ctx: click.Context, param: click.Parameter, path: Path) -> Path | IO[bytes]:
    if any(isinstance(ctx.params.get(name), str | int) for name in ("scheduler", "sample")):
        return path  # Dask also takes a pattern or a folder
    click.Path(True, allow_dash=True).convert(str(path), param, ctx)
    return sys.stdin.buffer if str(path) == "-" else path


def _separator(text: str) -> str:
    sep = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(sep) != 1 or sep in '"\r\n':
        raise click.BadParameter("give one character, or 'tab'.")
    return sep


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a known encoding.") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def count_or_auto(text: str) -> int | str:
    if text != "auto" and not (str(text).isdecimal() and int(text) > 0):
        raise click.BadParameter("give a whole number from 1, or 'auto'.")
    return text if text == "auto" else int(text)


def _number_or_auto(text: str) -> float | str:
    return text if text == "auto" else float(text)


reading = _together(
    click.argument(
        "source",
        metavar="FILE",
        type=click.Path(allow_dash=True, path_type=Path),
        callback=_source,
    ),
    option("--sep", type=_separator, metavar="CHAR", help="Field separator, such as ';' or 'tab'."),
    option("--decimal", type=click.Choice([".", ","]), help="Decimal mark."),
    option(
        "--encoding", type=_encoding, default="utf-8", metavar="NAME", help="Text encoding.  [default: utf-8]"
    ),
    option("--header/--no-header", default=None, help="Whether the first row holds names."),
    option("--sheet", metavar="NAME", help="Excel sheet, by name or by number from 1."),
    option(
        "--use", metavar="KEY", help="The array, column of vectors, 10x feature type or FCS data set to map."
    ),
    option(
        "--transpose/--no-transpose",
        default=None,
        help="Whether the columns are the points, as with genes in rows.",
    ),
    option(
        "--plain",
        is_flag=True,
        help="Read a table as it stands, even if it looks like genes or word vectors.",
    ),
    option(
        "--metadata",
        type=click.Path(True, dir_okay=False, path_type=Path),
        help="Labels for the rows, as for the Embedding Projector.",
    ),
)

coloring = option(
    "--color",
    "--colour",
    multiple=True,
    metavar="NAMES",
    help="Colour by these. Markers and genes stay in the map; a table's column does not.",
)
missing = _together(
    option("--na", multiple=True, metavar="TEXT", help="A word or code that means missing. May be repeated."),
    option(
        "--keep-value", "keep_values", multiple=True, metavar="NUMBER", help="A suspected code that is real."
    ),
)
jobs = option("--jobs", "--n-jobs", "n_jobs", type=int, metavar="N", help="Threads.  [default: all cores]")

choosing = _together(
    option(
        "--columns",
        multiple=True,
        metavar="NAMES",
        help="Map these columns: a,b,c or 'CD*'. They may hold text.",
    ),
    option("--exclude", multiple=True, metavar="NAMES", help="Carry these columns, but do not map them."),
    coloring,
    option(
        "--scale",
        type=click.Choice(["auto", "none", "zscore", "rank", "counts"]),
        default="auto",
        help="auto evens out mixed units and skewed amounts, prepares counts and transforms FCS markers.",
    ),
    option(
        "--cofactor",
        multiple=True,
        metavar="NUMBER",
        help="For the arcsinh of FCS markers: 150, or CD3=500,CD8=900.  [default: fits the file]",
    ),
    option(
        "--compensate/--no-compensate", default=True, help="Whether to apply an FCS file's spillover matrix."
    ),
    missing,
)

writing = _together(
    option(
        "-o", "--output", "table", type=NEW_FILE, help="Coordinates: .csv, .tsv, .parquet, .npy, .h5ad, or -."
    ),
    option("--html", "page", type=NEW_FILE, help="The page to explore."),
    option("--png", "figure", type=NEW_FILE, help="A figure: .png, .svg or .pdf."),
    option("--page-columns", multiple=True, metavar="NAMES", help="Put only these in the page; '' for none."),
)

# A flag that is not given stays None, which leaves the estimator its own default.
device = option(
    "--device", type=click.Choice(["cpu", "cuda"]), help="cuda uses an NVIDIA GPU.  [default: cpu]"
)

fitting = _together(
    option(
        "--dims",
        "--n-components",
        "n_components",
        type=click.IntRange(1, 3),
        help="Dimensions of the map.  [default: 2]",
    ),
    option(
        "--perplexity", type=_number_or_auto, metavar="NUMBER", help="Neighbours that count.  [default: 30]"
    ),
    option(
        "--metric",
        metavar="NAME",
        help="Distance.  [default: euclidean; cosine for vectors, words]",
    ),
    option("--pca", type=click.IntRange(1), metavar="N", help="First reduce to N principal components."),
    option("--init", type=click.Choice(["pca", "random", "spectral"]), help="The start of the map."),
    option("--max-iter", type=int, metavar="N", help="The most steps to take."),
    option("--learning-rate", type=_number_or_auto, metavar="NUMBER", help="Step size."),
    option("--early-exaggeration", type=float, metavar="NUMBER", help="Extra attraction in the first steps."),
    option(
        "--exaggeration", type=float, metavar="NUMBER", help="Extra attraction throughout: tighter groups."
    ),
    option("--dof", type=float, metavar="NUMBER", help="Degrees of freedom; under 1 splits groups finer."),
    option(
        "--separation", type=_number_or_auto, metavar="0..1", help="Space between groups.  [default: auto]"
    ),
    option("--global-weight", type=float, metavar="0..1", help="Hold the map to the large-scale layout."),
    option("--density-weight", type=float, metavar="0..1", help="Let group sizes follow their spread."),
    option("--kernel", type=click.Choice(["student", "gaussian", "sne"]), help="Similarity in the map."),
    option(
        "--method", type=click.Choice(["auto", "exact", "barnes_hut", "fft"]), help="How forces are summed."
    ),
    option("--optimizer", type=click.Choice(["auto", "classic"]), help="classic is the published schedule."),
    device,
    option("--checkpoint", type=NEW_FILE, help="Keep progress here, and resume from it after a kill."),
    option(
        "--seed",
        "--random-state",
        "random_state",
        type=click.IntRange(0, 2**32 - 1),
        metavar="N",
        help="[default: 0]",
    ),
    jobs,
)

quiet = option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
