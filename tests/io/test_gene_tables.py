import gzip
import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tsnekit.io import wide
from tsnekit.io.read import read_table
from tsnekit.io.table import ReadOptions

RNG = np.random.default_rng(0)
KNOWN = [f"{family}{n}" for family in ("RPL", "ZNF", "SLC", "TMEM", "KRT", "CXCL") for n in range(1, 11)]
INVENTED = [f"{''.join(letters)}{i % 9 + 1}" for i, letters in enumerate(product("BDKPV", repeat=4))][:540]
GENES = INVENTED + KNOWN
BARCODES = ["".join(RNG.choice(list("ACGT"), 16)) + "-1" for _ in range(520)]
COUNTS = pd.DataFrame(RNG.poisson(RNG.lognormal(-1, 2, 600), (520, 600)), BARCODES, GENES)
FEW = COUNTS.iloc[:12, -100:]
SAMPLES = [f"liver_{i}" for i in range(12)]


def read(content, name="a.txt", **options):
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    stream.name = name
    return read_table(stream, ReadOptions(**options))


def assert_holds(table, frame, cells=None):
    values = table.matrix.values
    np.testing.assert_allclose(values.toarray() if sparse.issparse(values) else values, frame, rtol=1e-6)
    assert table.matrix.names == list(frame.columns)
    assert table.matrix.kind in ("expression", "counts")
    assert next(iter(table.columns.values())).entries.to_pylist() == list(cells or frame.index)


WRITERS = {
    "pandas": lambda frame: frame.to_csv(),
    "R csv": lambda frame: frame.to_csv(quoting=2, lineterminator="\r\n"),
    "R table": lambda frame: frame.to_csv(sep=" ", quoting=2, index_label=False),
    "tabs": lambda frame: "# made by a pipeline\n" + frame.to_csv(sep="\t", index_label="name") + "\n",
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("frame", [FEW, COUNTS], ids=["narrow", "wide"])
def test_cells_become_rows_whichever_way_the_table_stands(frame, write, monkeypatch):
    monkeypatch.setattr(wide, "PIECE", 300_000)
    if frame is COUNTS:
        monkeypatch.setattr("tsnekit.io.text.read_delimited", lambda *_: pytest.fail("took the slow way"))
    assert_holds(read(write(frame)), frame)
    assert_holds(read(gzip.compress(write(frame.T).encode()), "GSE1_counts.v2.gz"), frame)


@pytest.mark.parametrize("form", ["{}|NM_0007.3|Reference_end", "{} (7157)", "ENSG00000000003|{}"])
def test_symbols_that_are_joined_to_identifiers(form):
    table = read(FEW.rename(columns=form.format).to_csv())
    assert_holds(table, FEW)
    assert table.matrix.ids == list(map(form.format, FEW.columns))


def test_names_in_lower_case():
    frame = COUNTS.iloc[:12, :100].rename(index=str.lower, columns=str.lower)
    assert_holds(read(frame.to_csv()), frame)
    assert_holds(read(frame.T.to_csv()), frame)


def test_normalised_values_with_decimal_commas_gaps_and_in_other_formats():
    frame = np.log1p(FEW / 3)
    frame.iloc[2, 5] = np.nan
    assert_holds(read(frame.T.to_csv(sep=";", decimal=",")), frame)
    assert_holds(read(frame.T.to_parquet(), "a.parquet"), frame)
    frame.T.to_excel(book := io.BytesIO())
    assert_holds(read(book.getvalue(), "a.xlsx"), frame)


@pytest.mark.parametrize("frame", [COUNTS.iloc[:40, :80], COUNTS.iloc[:40]], ids=["narrow", "wide"])
def test_what_describes_the_cells_stays_beside_the_genes(frame):
    cells = frame.assign(cluster=np.arange(40) % 3, tissue="lung").reset_index(drop=True)
    cells.insert(0, "Cell_Index", np.arange(40) * 1009 + 2**25 + 1)
    table = read(cells.to_csv(index=False))
    assert list(table.columns) == ["Cell_Index", "cluster", "tissue"]
    assert_holds(table, frame, list(cells.Cell_Index.astype(str)))


@pytest.mark.parametrize("frame", [COUNTS.iloc[:40, -100:], COUNTS.iloc[:40]], ids=["narrow", "wide"])
def test_scores_and_covariates_are_no_genes(frame):
    others = {"S.Score": RNG.normal(size=40), "PC1": RNG.random(40), "replicate": 2, "Survival": 400, "x": 9}
    cells = pd.concat([pd.DataFrame(others, frame.index), frame], axis=1)
    for kept in (["S.Score", "PC1"], list(others)):
        table = read(cells[[*kept, *frame.columns]].to_csv())
        assert list(table.columns)[1:] == kept
        assert_holds(table, frame)


def test_facts_about_genes_are_no_cells_and_every_sample_is_one():
    cells = COUNTS.iloc[:30, -100:]
    assert_holds(read(cells.T.assign(GC=RNG.random(100), UMIs=cells.sum()).to_csv()), cells)
    frame = (FEW + RNG.poisson(30 * FEW.mean())).set_axis(["wild type", *SAMPLES[1:]]).astype(float)
    frame.iloc[-2:] *= 1.25  # estimated counts
    assert_holds(read(frame.T.assign(Total=frame.sum()).to_csv()), frame)


def test_amplicons_and_guides_are_no_barcodes():
    amplicons = ["".join(RNG.choice(list("ACGT"), 250)) for _ in range(100)]
    screen = FEW.T.set_axis(SAMPLES, axis=1).set_axis(BARCODES[:100]).assign(Gene=np.repeat(KNOWN[:25], 4))
    for frame in (FEW.set_axis(SAMPLES).set_axis(amplicons, axis=1), screen):
        table = read(frame.to_csv())
        assert (table.matrix, table.n_rows) == (None, len(frame))


def test_samples_with_identifiers_symbols_lengths_and_the_rows_of_htseq():
    frame = (FEW + RNG.poisson(30 * FEW.mean())).set_axis(SAMPLES).T
    ids = [f"ENSMUSG{i:011}.3" for i in range(100)]
    table = frame.reset_index(names="gene_name").set_axis(ids).rename_axis("gene_id")
    table.insert(1, "gene_length", RNG.integers(200, 9000, 100))
    text = table.to_csv(sep="\t") + "\t".join(["__no_feature", "", "0", *["99999"] * 12])
    assert_holds(read(text), frame.T)
    assert read(text).matrix.ids == ids


def test_rows_of_labels_below_the_barcodes_are_carried():
    lines = FEW.T.to_csv().splitlines()
    table = read("\n".join([lines[0], lines[1], "type" + ",T,B" * 6, "cluster" + ",1,2" * 6, *lines[2:]]))
    assert list(table.columns["cluster"].numbers) == [1, 2] * 6
    assert_holds(table, FEW)
    assert table.columns["type"].entries.to_pylist() == ["T", "B"] * 6


@pytest.mark.parametrize(("sep", "case"), [("\t", str), (",", str.upper)])
def test_feature_counts(sep, case):
    header = case(sep.join(["Geneid", "Chr", "Start", "End", "Strand", "Length"])) + f"{sep}a.bam{sep}b.bam"
    exons = [";".join([text] * 9) for text in ("1", "11869", "12227", "+")]
    rows = [sep.join([str(7000 + i), *exons, "358", str(i), f"{i}.5"]) for i in range(5)]
    table = read(
        "\n".join(['# Program:featureCounts v2.0.6; Command:"featureCounts" "-a" "x.gtf" ', header, *rows])
    )
    expected = pd.DataFrame(
        [np.arange(5), np.arange(5) + 0.5], ["a.bam", "b.bam"], list(map(str, range(7000, 7005)))
    )
    assert_holds(table, expected)
    assert table.matrix.kind == "counts"


def test_a_series_matrix_of_geo():
    frame = pd.DataFrame(RNG.normal(8, 2, 60) + RNG.normal(0, 0.3, (6, 60)), [f"GSM{i}" for i in range(6)])
    frame = frame.add_suffix("_s_at")
    facts = ['!Series_title\t"Livers, fed or not"', "\t".join(["!Sample_taxid_ch1", *['"9606"'] * 6])]
    table = frame.T.to_csv(sep="\t", index_label="ID_REF", quoting=2)
    assert_holds(
        read("\n".join([*facts, "!series_matrix_table_begin", table + "!series_matrix_table_end"])), frame
    )


def test_tables_that_are_not_expression():
    codes = pd.DataFrame(RNG.integers(0, 5, (60, 100)), columns=INVENTED[:100])
    results = {"baseMean": RNG.lognormal(4, 2, 100), "log2FC": RNG.normal(size=100), "padj": RNG.random(100)}
    plain = [
        FEW.set_axis([f"item{i}" for i in range(100)], axis=1).reset_index(drop=True),
        codes,
        pd.DataFrame(RNG.lognormal(size=(100, 40)))
        .add_prefix("day ")
        .set_axis(INVENTED[:100])
        .rename_axis("Symbol"),
        pd.DataFrame(RNG.random((100, 40))).add_prefix("score").assign(n_genes=RNG.integers(200, 9000, 100)),
        pd.DataFrame(RNG.normal(size=(100, 40)), FEW.columns).add_prefix("dim_"),
        pd.DataFrame(RNG.normal(size=(60, 50)), BARCODES[:60]).add_prefix("PC"),
        COUNTS.T.iloc[:100, :12].set_axis(SAMPLES, axis=1).rename_axis("sku"),
        pd.DataFrame(results, FEW.columns),
    ]
    for frame in plain:
        table = read(frame.to_csv())
        assert (table.matrix, table.n_rows) == (None, len(frame))
    assert "The rows are genes" in table.notes[-1]


def test_rows_that_may_be_genes_stop_and_name_the_option():
    frame = COUNTS.iloc[:12, :100].set_axis(SAMPLES)
    with pytest.raises(ValueError, match=r"transpose=True .* transpose=False"):
        read(frame.T.to_csv())
    assert_holds(read(frame.T.to_csv(), transpose=True), frame)
    assert read(frame.T.to_csv(), transpose=False).n_rows == 100


@pytest.mark.parametrize("options", [{"plain": True}, {"transpose": False}])
def test_the_user_may_map_the_genes(options):
    table = read(FEW.T.to_csv(), **options)
    assert (table.matrix, table.n_rows, list(table.columns)[1:]) == (None, 100, list(FEW.index))


def test_signed_values_of_genes_may_be_expression_or_an_embedding():
    frame = pd.DataFrame(RNG.normal(size=(40, 100)), [f"V{i}" for i in range(40)], FEW.columns)
    with pytest.raises(ValueError, match=r"transpose=True .* transpose=False"):
        read(frame.T.to_csv())
    frame += RNG.normal(0, 5, 100)  # as in log-CPM, where the samples agree on which genes are common
    assert_holds(read(frame.T.to_csv()), frame)


def test_a_word_among_the_counts_is_named():
    frame = COUNTS.iloc[:30].astype(object)
    frame.iloc[4, 7] = "oops"
    with pytest.raises(ValueError, match=f"{GENES[7]}' has 'oops' in row 5"):
        read(frame.to_csv())


def test_any_table_or_array_can_be_transposed():
    table = read('measure,Ada,Bo,Cy\nheight,1.62,1.8,1.7\nweight,"61",80,\n', transpose=True)
    assert table.columns["row_name"].entries.to_pylist() == ["Ada", "Bo", "Cy"]
    np.testing.assert_array_equal(table.columns["weight"].numbers, [61, 80, np.nan])
    np.save(array := io.BytesIO(), FEW.to_numpy())
    np.testing.assert_array_equal(read(array.getvalue(), "a.npy", transpose=True).matrix.values, FEW.T)
