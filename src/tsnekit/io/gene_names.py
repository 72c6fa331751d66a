"""Tells from names whether they are those of genes, of cells, or of what describes either."""

import re
from collections.abc import Sequence

from tsnekit.io.table import ROW_NAME

# Ensembl, FlyBase, WormBase, TAIR and SGD identifiers, and the numbered genes of simulations.
_IDENTIFIER = re.compile(
    r"(^|[^A-Z])(ENS[A-Z]*[GT]\d{11}|FBgn\d{7}|WBGene\d{8}|AT[1-5CM]G\d{5}|Y[A-P][LR]\d{3}[WC])"
    r"|^(?i:gene[-_. ]?\d+)$"
)
# Large families, and genes that nearly every panel has. Any real list of symbols has several of them.
_FAMILIES = re.compile(
    r"(RP[LS]|MRP[LS]|ZNF|ZFP|SLC|TMEM|CCDC|FAM|LINC|MIR|KRT|COL|CD|IL|CXCL|CXCR|CCL|CCR|TNFRSF|ATP|RAB|EIF|COX|SOX"
    r"|ADAM|ANKRD|ARHGAP|CYP|KLF|S100A|IRF|STAT|USP|TRIM|WDR|GPR|DDX|GM|RP11-)\d[A-Z\d.]*"
    r"|(ABC|ITG|NDUF|PSM|HOX|FOX|KCN|GZM|ACT|HSP|IFIT)[A-Z]\d{0,2}|(MT-|HLA-|C\d+ORF)\w+|\d+[A-Z]\d+(RIK)",
    re.I,
)
_SYMBOL = re.compile(r"([A-Z]{2,7}|[A-Za-z][a-z]{1,6})(\d{1,3}([A-Za-z]\d{0,2})?)?")
_BASES = re.compile("[ACGT]{6,}|[acgt]{6,}")

# Fewer names than these are a panel among other measurements, and no expression matrix.
FEWEST_GENES = 50
_FEWEST_FAMILIES, _LEAST_FAMILY_SHARE = 5, 0.05
_SAMPLE = 500  # names, which are enough to measure these shares
# From Drop-seq's to those of split pools. Shorter runs of bases are k-mers, and longer ones amplicons.
_BARCODE_LENGTHS = range(12, 61)

MOST_LABELS = 20
"""The columns that describe the rows are sought among this many at each end of a table."""

GENE_HEADING = re.compile(
    r"((ensembl|entrez|hgnc|ncbi|external)[-_. ]?)?gene(s|[-_. ]?(id|name|symbol)s?)?"
    r"|(ensembl|entrez|transcript)[-_. ]?id|ensembl|entrez|id_ref",
    re.I,
)
_ABOUT_GENES = re.compile(
    r"((gene|tx|transcript|exon|effective)[-_. ]?)?(chr(om\w*)?|start|end|strand|length|width)"
    r"([-_. ]pos\w*)?|total|sum|mean|average",
    re.I,
)
_ABOUT_CELLS = re.compile(
    r"((?!wild).*[-_. ]|cell|sample)?(index|idx|id|barcodes?|labels?|class|clusters?|type|batch|group"
    r"|condition)|sample|donor|patient|age|sex|(pseudo)?time|day|stage|target|[xy]"
    r"|leiden|louvain|(t-?sne|umap)[-_. ]?\w"
    rf"|(n|total)_?(count|feature|gene|umi).*|(percent|pct)[_.].*|{ROW_NAME}|unnamed.*",
    re.I,
)
# Among symbols, several words are something else. So is one word in a letter case that few symbols have.
_PHRASE = re.compile(r"[a-z]{2}[_ ][a-z#]\D*$")
_WORDS = ((r"[a-z]{3,}([._ ]\D*)?", "[a-z]"), (r"[A-Z][a-z]{3,}([._ ]\D*)?", "[A-Z][a-z]"))
_FEW = 0.1


def symbol_in(name: str) -> str:
    """Without what TCGA, BD and DepMap join to it: "CD3E|NM_000733.3|Reference_end", "TP53 (7157)"."""
    parts = re.split(r"\|| \(|(?<=\w)__", name.removesuffix(")") if " (" in name else name)
    return next((part for part in parts if part and not _IDENTIFIER.search(part)), name)


def are_genes(names: Sequence[str]) -> bool:
    names = _sample(names)
    if (
        len(names) >= FEWEST_GENES / 5
        and sum(bool(_IDENTIFIER.search(name)) for name in set(names)) > len(names) / 2
    ):
        return True
    members = [match for name in set(names) if (match := _FAMILIES.fullmatch(symbol_in(name)))]
    families = {str(match[match.lastindex or 0]).upper() for match in members}
    return (
        len(names) >= FEWEST_GENES
        and len(families) >= _FEWEST_FAMILIES
        and len(members) >= _LEAST_FAMILY_SHARE * len(names)
    )


def are_spelt_like_genes(names: Sequence[str]) -> bool:
    """Short words of many different stems, often numbered. Codes of other things can look the same."""
    names = _sample(names)
    symbols = [match for name in set(names) if (match := _SYMBOL.fullmatch(symbol_in(name)))]
    return (
        len(names) >= FEWEST_GENES
        and len(symbols) > 0.7 * len(names)
        and sum(bool(match[2]) for match in symbols) > 0.4 * len(names)
        and len({match[1] for match in symbols}) > 0.3 * len(names)
    )


def are_barcodes(names: Sequence[str]) -> bool:
    names = _sample(names)
    lengths = (sum(map(len, _BASES.findall(name))) for name in set(names))
    return sum(length in _BARCODE_LENGTHS for length in lengths) > 0.8 * len(names)


def label_names(names: Sequence[str]) -> set[str]:
    """The columns that describe a row, and hold neither a gene nor a sample, even if they are numbers."""
    # In the middle of a wide table, y or Age is a gene.
    edges = {*names[:MOST_LABELS], *names[-MOST_LABELS:]}
    patterns = (_ABOUT_CELLS, _ABOUT_GENES, GENE_HEADING)
    labels = {name for name in edges if any(pattern.fullmatch(name) for pattern in patterns)}
    if are_barcodes(names):
        return labels | {name for name in edges if not _BASES.search(name)}
    if are_genes(names):
        phrases = {name for name in names if _PHRASE.search(symbol_in(name))}
        labels |= phrases if len(phrases) < _FEW * len(names) else set()
        for word, in_its_case in _WORDS:
            if sum(bool(re.match(in_its_case, name)) for name in names) < _FEW * len(names):
                labels |= {name for name in edges if re.fullmatch(word, name)}
    return labels


def _sample(names: Sequence[str]) -> Sequence[str]:
    return names[:: len(names) // _SAMPLE + 1]
