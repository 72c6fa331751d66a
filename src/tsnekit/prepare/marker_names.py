"""Finds cytometry's markers in a table that has only its columns' names to show for them."""

import re
from collections.abc import Sequence

# Antigens that most panels have, a detector's pulse as in "FITC-A", and a metal as in "Nd142Di".
_CERTAIN = re.compile(
    r"(?i:(?<![a-z])(cd[-_ ]?\d{1,3}(?!\d)|hla|c(x3?)?cr\d|tcr|ig[dm](?![a-z])|ki-?67|foxp3"
    r"|pd-?l?1|ly-?6|b220))|\w-[AHW]\b|\d\)?D[id]\b"
)
# Such as pS6, pErk, GATA3, IFNg and Granzyme B.
_LIKELY = re.compile(
    r"p[A-Zp]\w+|[A-Z][\w./-]*\d[a-zA-Z]?|(?i:ifn|tnf|granzyme|gzm|perforin|t-?bet|ig[aeg]).*"
)
# A clinical table with counts of CD4 and CD8 cells is no panel.
_FEWEST, _LEAST_SHARE = 3, 1 / 3


def markers_among(names: Sequence[str]) -> set[str]:
    """The markers among a table's numeric columns. There are none unless they make up much of the table."""
    certain = [place for place, name in enumerate(names) if _CERTAIN.search(name)]
    if len(certain) < max(_FEWEST, _LEAST_SHARE * len(names)):
        return set()
    # A panel stands in one piece, and what describes the cells stands before or after it.
    return {*names[certain[0] : certain[-1] + 1], *filter(_LIKELY.fullmatch, names)}
