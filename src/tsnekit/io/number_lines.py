"""Lines of very many plain numbers, read without making a column for each."""

import numpy as np
import pyarrow as pa
import pyarrow.csv

# Text is taken in pieces of this many characters: enough for all threads, and little beside the result.
PIECE = 1 << 25


def parse_lines(lines: list[str], sep: str, width: int) -> np.ndarray | None:
    """A row for each line of `width` numbers. None if some field is no plain number."""
    # As one long column, which Arrow parses at full speed however wide the lines are.
    column = sep.join(lines).encode().replace(sep.encode(), b"\n") + b"\n"
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(column),
            pyarrow.csv.ReadOptions(column_names=["value"]),
            pyarrow.csv.ParseOptions(delimiter="\x1f", ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types={"value": pa.float32()}),
        )
    except pa.ArrowInvalid:
        return None
    values = table["value"].to_numpy()
    return values.reshape(len(lines), width) if len(values) == len(lines) * width else None
