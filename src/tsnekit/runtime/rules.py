"""What a parameter may be. A record lists its fields' rules, and checks them as it is made."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any


@dataclass(frozen=True)
class Rule:
    words: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.words} or {other.words}", lambda value: self.allows(value) or other.allows(value))


def one_of(*names: str) -> Rule:
    return Rule(" or ".join(map(repr, names)), lambda value: isinstance(value, str) and value in names)


def instance(words: str, *kinds: Any) -> Rule:
    return Rule(words, lambda value: isinstance(value, kinds))


def at_least(least: float, kind: Any = Real) -> Rule:
    words = f"a {'whole ' * (kind is Integral)}number of at least {least}"
    return Rule(words, lambda value: isinstance(value, kind) and least <= value < math.inf)


AUTO, NONE = one_of("auto"), instance("None", type(None))
COUNT = at_least(1, Integral)
FUNCTION = Rule("a function", callable)
POSITIVE = Rule("a positive number", lambda value: at_least(0).allows(value) and value > 0)
SHARE = Rule("a number from 0 to 1", lambda value: at_least(0).allows(value) and value <= 1)


def check(rules: Mapping[str, Rule], values: Mapping[str, Any]) -> None:
    for name, rule in rules.items():
        if not rule.allows(values[name]):
            raise ValueError(f"The {name!r} parameter must be {rule.words}, not {values[name]!r}.")
