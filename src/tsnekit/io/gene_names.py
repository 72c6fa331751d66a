"""Tells from names whether they are those of genes, or of cells."""

import re
from collections.abc import Sequence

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
_SHORTEST_BARCODE = 12  # Drop-seq's. Shorter runs of bases are k-mers.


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
    return sum(length >= _SHORTEST_BARCODE for length in lengths) > 0.8 * len(names)


def _sample(names: Sequence[str]) -> Sequence[str]:
    return names[:: len(names) // _SAMPLE + 1]
