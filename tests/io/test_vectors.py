import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tsnekit.io import word_vectors
from tsnekit.io.parquet import table_from_arrow
from tsnekit.io.read import read_table
from tsnekit.io.table import ReadOptions

X = np.random.default_rng(0).normal(size=(40, 12)).round(4).astype(np.float32)
ODD = ['"', '"we', 'said"', ",", "1990", "null", ". . .", "a\rb", "\xa0", "#", "\u2028", "née"]
WORDS = ODD + [f"word{i}" for i in range(40 - len(ODD))]


def read(content, name="a.txt", **options):
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    stream.name = name
    return read_table(stream, ReadOptions(**options))


def lines(words=WORDS, sep=" ", end="\n", values=X):
    return "".join(sep.join([word, *map(str, row)]) + end for word, row in zip(words, values, strict=True))


def assert_vectors(table, values=X):
    assert table.matrix.kind == "vectors"
    np.testing.assert_allclose(table.matrix.values, values, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", lines()),
        ("", lines(end="\r\n") + "\r\n"),
        ("word2vec.txt", "40 12\n" + lines(sep="\t")),
        ("fasttext.vec.gz", gzip.compress(("40 12\n" + lines(end=" \n")).encode())),
    ],
    ids=["GloVe", "standard input", "word2vec", "fastText"],
)
def test_any_text_is_a_word(name, content, monkeypatch):
    monkeypatch.setattr(word_vectors, "PIECE", 500)
    table = read(content, name)
    assert_vectors(table)
    assert table.columns["word"].entries.to_pylist() == WORDS


def test_word_vectors_that_passed_through_a_spreadsheet():
    assert_vectors(read(lines([f"w{i}" for i in range(40)], ";"), "a.csv"))


def test_the_head_of_a_larger_file_is_read_with_a_note():
    assert "2,000,000 words, and the file has 40" in read("2000000 12\n" + lines(), "a.vec").notes[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cut 0.5 0.25", "has 2 numbers"),
        ("long" + " 0.125" * 13, "has 13 numbers"),
        ("x" + " y" * 12, "other than"),
    ],
)
def test_a_damaged_line_is_named(line, cause):
    with pytest.raises(ValueError, match=f"Line 42 .*{cause}"):
        read(f"41 12\n{lines()}{line}\n", "a.vec")


def test_named_rows_of_measurements_or_components_stay_a_table():
    names = [f"site{i}" for i in range(40)]
    for values in (abs(X), X * np.geomspace(1, 100, 12)):
        assert read(lines(names, values=values)).matrix is None
    assert len(read(lines(names), plain=True).columns) == 13


RECORDS = [
    {"id": i, "text": f"line\n{i}", "meta": {"page": i % 3}, "embedding": row.tolist()}
    for i, row in enumerate(X)
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\ufeff" + "\r\n".join(map(json.dumps, RECORDS)) + "\r\n\r\n"),
        ("", "\n".join(map(json.dumps, RECORDS))),
        ("a.json", json.dumps(RECORDS, indent=1)),
        ("a.ndjson", "\n".join(map(json.dumps, [RECORDS[0] | {"id": "first"}, *RECORDS[1:]]))),
    ],
    ids=["lines", "standard input", "a list", "mixed types"],
)
def test_json_records(name, content):
    table = read(content, name)
    assert_vectors(table)
    assert set(table.columns) == {"id", "text", "meta.page"}
    assert table.columns["text"].entries[3].as_py() == "line\n3"


def test_vectors_of_quoted_numbers():
    quoted = [list(map(str, row)) for row in X]
    records = [{"price": i, "tags": ["a", "b"], "v": row} for i, row in enumerate(quoted)]
    assert_vectors(read("\n".join(map(json.dumps, records)), "a.jsonl"))
    assert_vectors(read("price,v\n" + "".join(f'{i},"{row}"\n' for i, row in enumerate(quoted)), "a.csv"))
    quoted[30][2] = "oops"
    with pytest.raises(ValueError, match="column 'v' holds something other than numbers"):
        read(json.dumps(records), "a.json")


def test_the_answers_of_an_embedding_service():
    assert_vectors(read(json.dumps({"model": "m", "data": RECORDS}, indent=1), "a.json"))
    batch = [
        {"response": {"data": [record], "tokens": i * i}, "seconds": i / 7}
        for i, record in enumerate(RECORDS)
    ]
    assert_vectors(read("\n".join(map(json.dumps, batch)), "a.jsonl"))
    assert_vectors(read(json.dumps(batch), "a.json"))


def test_a_null_in_a_json_vector_is_a_gap():
    assert_vectors(read('{"v": [null, 1.5, 2]}\n{"v": [3, 4, 5]}', "a.jsonl"), [[np.nan, 1.5, 2], [3, 4, 5]])


def test_json_lines_of_bare_vectors_or_with_a_broken_line():
    assert_vectors(read("\n".join(json.dumps(row.tolist()) for row in X), "a.jsonl"))
    with pytest.raises(ValueError, match="Line 2 is not JSON"):
        read('{"a": 1}\n{"a": oops}\n', "a.jsonl")


SPARK = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
)


def parquet(vectors):
    table = pa.table({"score": X[:, 0], "price": X[:, 1], "embedding": vectors})
    pq.write_table(table, file := io.BytesIO(), row_group_size=16)
    return file.getvalue()


@pytest.mark.parametrize(
    "vectors",
    [
        pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(40, 3, 4)),
        pa.array(X[:, None].tolist()),
        pa.array([{"type": 1, "values": row} for row in X.tolist()], SPARK),
    ],
    ids=["tensor", "nested lists", "Spark"],
)
def test_parquet_columns_of_vectors(vectors):
    table = read(parquet(vectors), "a.parquet")
    assert_vectors(table)
    assert list(table.columns) == ["score", "price"]


def test_a_plain_reading_takes_only_the_vectors_that_release_0_1_did():
    def plain(vectors):
        return table_from_arrow(pa.table({"score": X[:, 0], "v": vectors}), ReadOptions(plain=True))

    for vectors in (X.tolist(), list(map(str, X.tolist()))):
        assert_vectors(plain(vectors))
    quoted, spark = (
        X.astype(str).tolist(),
        pa.array([{"type": 1, "values": row} for row in X.tolist()], SPARK),
    )
    for vectors in (quoted, list(map(str, quoted)), spark, pa.FixedShapeTensorArray.from_numpy_ndarray(X)):
        assert (plain(vectors).matrix, list(plain(vectors).columns)) == (None, ["score", "v"])


def test_list_views_in_any_order_and_with_gaps():
    starts = np.arange(40)[::-1] * 12
    views = pa.ListViewArray.from_arrays(starts, [12] * 40, X.ravel(), mask=pa.array(np.arange(40) == 3))
    table = table_from_arrow(pa.table({"embedding": views}), ReadOptions())
    assert_vectors(table, np.where(np.arange(40)[:, None] == 3, np.nan, X[::-1]))


def test_sparks_folder_of_parts_with_sparse_and_dense_vectors(tmp_path):
    values = X * (X > 0)
    vectors = [
        {"type": 0, "size": 12, "indices": np.flatnonzero(row), "values": row[row > 0].tolist()}
        if i % 3
        else {"type": 1, "values": row.tolist()}
        for i, row in enumerate(values)
    ]
    for name in ("part-00000.snappy.parquet", "part-00001.snappy.parquet"):
        (tmp_path / name).write_bytes(parquet(pa.array(vectors, SPARK)))
    (tmp_path / "_SUCCESS").touch()
    np.testing.assert_array_equal(read_table(tmp_path).matrix.values.toarray(), np.r_[values, values])
