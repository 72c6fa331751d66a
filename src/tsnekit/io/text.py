"""Tells apart the formats that share the suffixes of text, and standard input."""

import re

from tsnekit.io.delimited import read_delimited
from tsnekit.io.eigenvec import as_eigenvectors
from tsnekit.io.orientation import oriented
from tsnekit.io.streams import open_text
from tsnekit.io.table import ReadOptions, Source, Table
from tsnekit.io.wide import read_wide_expression
from tsnekit.io.word_vectors import as_word_vectors, holds_word_vectors, read_word_vectors


def read_any_text(source: Source, options: ReadOptions) -> Table:
    with open_text(source, options.encoding) as file:
        start = file.read(1000).lstrip()
    if start.lower().startswith("%%matrixmarket"):
        from tsnekit.io.matrix_market import read_matrix_market

        return read_matrix_market(source, options)
    if re.match(r'\{\s*"[^"\n]*"\s*:', start):
        from tsnekit.io.json_lines import read_json_lines

        return read_json_lines(source, options)
    if options.plain:
        return oriented(read_delimited(source, options), options)
    if holds_word_vectors(source, options):
        return oriented(read_word_vectors(source, options), options)
    if table := read_wide_expression(source, options):
        return table
    table = read_delimited(source, options)
    return oriented(as_eigenvectors(table) or as_word_vectors(table) or table, options)
