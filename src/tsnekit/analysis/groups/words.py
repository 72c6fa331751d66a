"""Texts as the words that they hold."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from tsnekit.analysis.groups.descriptors import Descriptors, Kind

_READ = 2000  # characters of a text, which show its subject
_LEAST_TEXTS = 3  # a rarer word says nothing of a group, and may well be someone's name
_COST = 40  # splitting a word off takes as long as tallying this many numbers


def words_of(column: str, texts: pa.Array) -> Descriptors:
    def read(rows: np.ndarray) -> tuple[Any, list[str]]:
        chosen = pc.utf8_lower(pc.utf8_slice_codeunits(texts.take(rows).fill_null(""), 0, _READ))
        chosen = chosen.combine_chunks() if isinstance(chosen, pa.ChunkedArray) else chosen
        lists = pc.utf8_split_whitespace(pc.replace_substring_regex(chosen, r"[^\pL\pM\pN\s]+", " "))
        coded = pc.dictionary_encode(pc.list_flatten(lists))
        places = np.asarray(pc.list_parent_indices(lists)), np.asarray(coded.indices)
        counts = sparse.csr_array(
            (np.ones(len(coded), np.float32), places), (len(rows), len(coded.dictionary))
        )
        is_word = np.asarray(pc.match_substring_regex(coded.dictionary, r"\pL.|.\pL"))
        kept = np.flatnonzero(is_word & (np.bincount(counts.indices, minlength=len(is_word)) >= _LEAST_TEXTS))
        return counts[:, kept], coded.dictionary.take(kept).to_pylist()

    length = min(_READ, texts.nbytes / len(texts))
    return Descriptors(Kind.WORDS, read, _COST * length / 6, column)
