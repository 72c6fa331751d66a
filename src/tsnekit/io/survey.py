"""Exports of Qualtrics: a row of names, a row of questions and, in CSV, a row of import identifiers."""

import re
from typing import NamedTuple

_OWN_COLUMN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration \(in seconds\)|finished|responseid"
    r"|recipient\w+|externalreference|location(latitude|longitude)|distributionchannel|userlanguage"
    r"|q_\w+|.*_(first click|last click|page submit|click count|do(_\w+)?)",
    re.I,
)
_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']\s*:\s*["']([^"']*)""", re.I)


class Survey(NamedTuple):
    names_at: int
    first_row: int
    own_columns: tuple[int, ...]
    """The columns that the tool fills by itself, such as the duration and the respondent's position."""


def find_survey(rows: list[list[str]]) -> Survey | None:
    """Where the header stands among the first filled rows, if they are those of a survey."""
    ids_at = next(
        (i for i, row in enumerate(rows[:10]) if _IMPORT_ID.match(row[-1]) or _IMPORT_ID.match(row[0])), 0
    )
    if ids_at:
        names_at, first_row = max(0, ids_at - 2), ids_at + 1
        # Only questions have identifiers like QID3. The rest was recorded, or passed in with the link.
        recorded = [i for i, text in enumerate(rows[ids_at]) if "QID" not in text.upper()]
    else:
        lowered = ({entry.strip().lower() for entry in row} for row in rows[:10])
        names_at = next((i for i, row in enumerate(lowered) if {"responseid", "startdate"} <= row), -1)
        if names_at < 0 or names_at + 1 == len(rows):
            return None
        start = [entry.strip().lower() for entry in rows[names_at]].index("startdate")
        has_questions = not re.search(r"\d", "".join(rows[names_at + 1][start : start + 1]))
        first_row, recorded = names_at + 1 + has_questions, []
    named = [i for i, name in enumerate(rows[names_at]) if _OWN_COLUMN.fullmatch(name.strip())]
    return Survey(names_at, first_row, tuple(sorted({*named, *recorded})))
