"""Short names that differ from each other, and are true of most of each group."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tsnekit.analysis.groups.descriptors import Kind
from tsnekit.analysis.groups.traits import MOST_DESCRIBED, Sample, Traits

PARTLY = ", …"  # ends a name whose words are the group's own, and yet are not in most of its texts
_PARTS: dict[Kind | None, int] = {Kind.GENES: 2, Kind.MARKERS: 3, Kind.WORDS: 1}  # a table's names take three
_MOST = {Kind.GENES: 0.5}  # of the group; counts miss many a gene that is there, and other traits need 0.7
_LEAST_GAIN, _NOTABLE_GAIN = 0.25, 0.2  # of the share in the group over that in all other rows
_LEAST_EFFECT, _NOTABLE_EFFECT = 0.8, 0.5  # Cohen's "large" and "medium"
_LONGEST = 44  # characters, within which a legend shows a name whole
_NEGATIVE_UP_TO = 3.0  # on the arcsinh scale; a gate above it parts bright from dim, and not from absent
_WORD_LIFT = 3  # times as frequent as elsewhere, which "the" and "of" never are
_PLAIN_ANSWERS = re.compile(r"(?i)yes|no|true|false|none|other|high|low|medium|good|bad|\W*|.*\d.*|.{1,2}")
_FILLERS = re.compile(
    "an|and|are|as|at|be|been|but|by|for|from|had|has|have|he|her|him|his|in|is|it|its|me|my|not|of|on|or|"
    "our|she|that|the|their|them|they|this|to|was|we|were|who|with|would|you|your"
)


@dataclass(frozen=True)
class _Part:
    text: str
    kind: Kind
    score: float
    shares: np.ndarray  # of each group, that it is true of
    is_telling: bool  # enough to name a group by
    is_notable: bool = False  # enough to follow such a part; any other only tells namesakes apart


def numbered(group: int) -> str:
    return f"group {group}"


def names_of(
    samples: Sequence[Sample], traits: Sequence[Traits], labels: np.ndarray, is_distinct: np.ndarray
) -> list[str]:
    """A group that nothing sets apart is `numbered`."""
    pairs, count = list(zip(samples, traits, strict=True)), len(is_distinct)
    options = [
        sorted(
            (part for pair in pairs for part in _parts(*pair, labels, group, is_distinct[group])),
            key=lambda part: -part.score,
        )
        for group in range(min(count, MOST_DESCRIBED) if count > 1 else 0)
    ]
    chosen = list(map(_leading, options))
    for _ in range(2):
        namesakes = defaultdict(list)
        for group, parts in enumerate(chosen):
            namesakes[frozenset(part.text for part in parts)].append(group)
        for groups in (groups for texts, groups in namesakes.items() if texts and len(groups) > 1):
            for group in groups:
                chosen[group] += _telling_apart(options[group], chosen[group], group, groups)
    names, seen = [], Counter[frozenset[str]]()
    for parts in chosen:
        seen[key := frozenset(part.text for part in parts)] += 1
        names.append(_spelt(parts) + f" ({seen[key]})" * (seen[key] > 1) if parts else "")
    return [name or numbered(group) for group, name in enumerate(names + [""] * (count - len(names)))]


def _leading(options: list[_Part]) -> list[_Part]:
    """Genes, markers and words are each a language of their own, and come before a table's columns."""
    telling = [part for part in options if part.is_telling]
    own = next((kind for kind in _PARTS if any(part.kind is kind for part in telling)), None)
    further = [part for part in options if telling and part.is_notable]
    parts: list[_Part] = []
    for part in telling + further:
        longer = [*parts, part]
        is_new = all(other.text != part.text for other in parts)
        fits = len(longer) <= _PARTS.get(own, 3) and (not parts or len(_spelt(longer)) <= _LONGEST)
        if is_new and fits and (part.kind is own if own else part.kind not in _PARTS):
            parts = longer
    return parts


def _telling_apart(
    options: list[_Part], chosen: list[_Part], group: int, namesakes: list[int]
) -> list[_Part]:
    others, taken = [other for other in namesakes if other != group], {part.text for part in chosen}
    free = [part for part in options if part.text not in taken and part.kind is not Kind.WORDS]
    gains = [part.shares[group] - np.nan_to_num(part.shares[others]).mean() for part in free]
    return [free[np.argmax(gains)]] if gains and max(gains) >= _LEAST_GAIN else []


def _spelt(parts: list[_Part]) -> str:
    if all(part.kind in (Kind.GENES, Kind.MARKERS) for part in parts):
        return " ".join(part.text for part in parts)
    return ", ".join(part.text for part in parts)


def _parts(
    sample: Sample, traits: Traits, labels: np.ndarray, group: int, is_distinct: bool
) -> Iterator[_Part]:
    """All that is true of most of the group."""
    kind = traits.kind
    if kind is Kind.WORDS:
        yield from _subject(sample, traits, labels, group)
        return
    for sign in (1, -1) if kind in (Kind.NUMBERS, Kind.MARKERS) else (1,):
        share, others = (
            (s[group] if sign > 0 else 1 - s[group]) for s in (traits.share, traits.others_share)
        )
        effect, gain = sign * traits.effect[group], share - others
        is_telling = (effect >= _LEAST_EFFECT) & (gain >= _LEAST_GAIN) & (sample.is_patterned | is_distinct)
        is_notable = (effect >= _NOTABLE_EFFECT) & (gain >= _NOTABLE_GAIN)
        is_notable |= (kind is Kind.MARKERS) & (
            gain >= _NOTABLE_GAIN / 2
        )  # CD3+ says much, though most cells are
        # What a group has says more than what it lacks.
        score = (gain + 0.15 * effect.clip(0, 3) + 0.01 * effect) * (
            0.6 if sign < 0 and kind is Kind.MARKERS else 1
        )
        true = np.flatnonzero(share >= _MOST.get(kind, 0.7))
        for column in true[np.argsort(-score[true], kind="stable")[:50]]:
            text = _phrase(traits, traits.names[column], sign > 0, sample.bounds[column])
            shares = traits.share[:, column] if sign > 0 else 1 - traits.share[:, column]
            yield _Part(text, kind, score[column], shares, is_telling[column], is_notable[column])


def _phrase(traits: Traits, name: str, is_high: bool, bound: float) -> str:
    if traits.kind is Kind.GENES:
        return _short(re.sub(r"(?<=.)_ENS[A-Z]*G\d+$", "", name))
    if traits.kind is Kind.CATEGORIES:
        return f"{_short(traits.column)}: {_short(name)}" if _PLAIN_ANSWERS.fullmatch(name) else _short(name)
    if traits.kind is Kind.MARKERS:
        # A mass cytometer's channels are called 142Nd_CD19 and the like.
        marker = _short(re.sub(r"^(\d{2,3}[A-Z][a-z]?|[A-Z][a-z]?\d{2,3}(Di|Dd))[_ ](?=\w)", "", name))
        return marker + (("−", "+") if bound <= _NEGATIVE_UP_TO else (" lo", " hi"))[is_high]
    words = ("young", "old") if name.strip().casefold() == "age" else ("low", "high")
    return f"{words[is_high]} {_short(name)}"


def _short(text: str) -> str:
    """On one line, and without a unit or remark in brackets at its end."""
    text = re.sub(r"(?<=\S) [(\[][^(\[]*[)\]]$", "", " ".join(text.split()))
    return text if len(text) <= 28 else text[:27] + "…"


def _subject(sample: Sample, traits: Traits, labels: np.ndarray, group: int) -> Iterator[_Part]:
    """A few words, of which most of the group's texts have one and few others do."""
    share, others = traits.share[group], traits.others_share[group]
    is_member = labels[sample.rows] == group
    # Over four standard errors, so that a word is not the group's by chance.
    is_own = (share >= _WORD_LIFT * others) & (
        share - others > 4 * np.sqrt((share + others) / max(1, is_member.sum()))
    )
    worth = np.where(is_own, (share - others) * np.log(share / (others + 0.01) + 1), 0)
    columns = [column for column in np.argsort(-worth, kind="stable")[:40] if worth[column] > 0]
    columns = [column for column in columns if not _FILLERS.fullmatch(traits.names[column])]
    if not columns:
        return
    holds = sparse.csr_array(sample.values[np.flatnonzero(is_member)][:, columns]).toarray() > 0
    weights = sample.weights[is_member] / sample.weights[is_member].sum()
    words: list[str] = []
    is_covered, left = np.zeros(len(holds), bool), worth[columns] / share[columns]
    while left.any() and len(words) < 3 + (weights @ is_covered < 0.5):
        # Texts that no word has reached yet count for more.
        best = int(np.argmax(left * ((weights * np.where(is_covered, 0.25, 1)) @ holds)))
        word, left[best] = traits.names[columns[best]], 0
        is_variant = any(
            word.startswith(other[:-1]) or other.startswith(word[:-1])
            for other in words
            if min(len(word), len(other)) > 3
        )
        words += [word] * (not is_variant)
        is_covered |= holds[:, best]
    covered = float(weights @ is_covered)
    text = ", ".join(map(_short, words)) + PARTLY * (covered < 0.5)
    yield _Part(text, Kind.WORDS, covered, np.zeros(0), covered >= 0.15)
