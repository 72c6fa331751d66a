"""All that a user can set: what map to aim for, and how to run the job."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from numbers import Integral
from os import PathLike
from typing import Any, ClassVar

import numpy as np

from tsnekit.backends import DEVICES, backend_for
from tsnekit.backends.protocol import Backend
from tsnekit.graph.metric import Metric
from tsnekit.graph.perplexity import PERPLEXITY, Perplexity, as_perplexities
from tsnekit.layout.fitting import Callback
from tsnekit.layout.settings import Settings
from tsnekit.runtime import parallel, progress, rules
from tsnekit.runtime.rules import COUNT, FUNCTION, NONE, Rule, at_least, instance, one_of
from tsnekit.runtime.wording import option

_ARRAY = Rule("an array", lambda value: hasattr(value, "__len__") and not isinstance(value, str | dict))
_GENERATOR = instance("a generator", np.random.RandomState, np.random.Generator)
_SEED = Rule(
    "a whole number from 0 to 2**32 - 1",
    lambda value: isinstance(value, Integral) and 0 <= int(value) < 2**32,
)


@dataclass(frozen=True, kw_only=True)
class FitSettings(Settings):
    """The layout's settings and those of the stages before it, named as the parameters of `TSNE`."""

    perplexity: Perplexity | str = "auto"
    metric: Any = "euclidean"
    metric_params: dict[str, Any] | None = None
    init: Any = "pca"
    random_state: Any = None
    pca: int | None = None

    RULES: ClassVar[dict[str, Rule]] = Settings.RULES | {
        "perplexity": PERPLEXITY,
        "metric": instance("a name", str) | FUNCTION,
        "metric_params": instance("a dict", dict) | NONE,
        "init": one_of("pca", "spectral", "random") | _ARRAY,
        "random_state": _SEED | _GENERATOR | NONE,
        "pca": COUNT | NONE,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.perplexity, str):
            as_perplexities(self.perplexity)
        if self.pca and not self.distance.allows_pca:
            raise ValueError(
                f"{option('pca')} needs complete coordinates on a plain scale, which "
                f"{option('metric', self.metric)} does not have."
            )
        for name in ("perplexity", "metric_params", "init"):  # the caller may change its own later
            object.__setattr__(self, name, copy.deepcopy(getattr(self, name)))

    @property
    def distance(self) -> Metric:
        return Metric.of(self.metric, self.metric_params)

    @property
    def scales(self) -> np.ndarray:
        """The perplexity, or each of several, once "auto" has been resolved."""
        assert not isinstance(self.perplexity, str)
        return as_perplexities(self.perplexity)

    def starts_from(self, name: str) -> bool:
        return isinstance(self.init, str) and self.init == name

    def cpu_only(self) -> list[str]:
        """What these ask for that the GPU does not cover."""
        asks = {
            option("metric", self.metric): self.distance not in (Metric("euclidean"), Metric("cosine")),
            option("kernel", self.kernel): self.kernel != "student",
            option("method", "barnes_hut"): self.method == "barnes_hut",
            f"{option('method', 'fft')} in one dimension": self.method == "fft" and self.n_components == 1,
            option("init", "spectral"): self.starts_from("spectral"),
            option("density_weight"): self.density_weight,
            option("pca"): self.pca,
        }
        return [name for name, is_asked in asks.items() if is_asked]


@dataclass(frozen=True, kw_only=True)
class Job:
    """How the work is run. None of this changes which map it aims for."""

    device: str = "cpu"
    n_jobs: int | None = None
    verbose: int = 0
    callback: Callback | None = None
    checkpoint: str | PathLike[str] | None = None

    RULES: ClassVar[dict[str, Rule]] = {
        "device": one_of(*DEVICES),
        "n_jobs": instance("a whole number", Integral) | NONE,
        "verbose": at_least(0, Integral) | instance("a truth value", np.bool_),
        "callback": FUNCTION | NONE,
        "checkpoint": instance("a path", str, PathLike) | NONE,
    }

    def __post_init__(self) -> None:
        rules.check(self.RULES, vars(self))

    @contextmanager
    def running(self, X: Any, cpu_only: list[str]) -> Iterator[Backend]:
        """The threads, the progress bars and the back end for work on X."""
        backend = backend_for(self.device, cpu_only, X)
        with parallel.threads(self.n_jobs), progress.shown(bool(self.verbose)), backend.session():
            yield backend


def from_keywords(keywords: Mapping[str, Any]) -> tuple[FitSettings, Job]:
    """From parameters of `TSNE`."""
    records: tuple[Callable[..., Any], ...] = FitSettings, Job
    names = [{field.name for field in fields(record)} for record in (FitSettings, Job)]
    if unknown := keywords.keys() - names[0] - names[1]:
        raise TypeError(f"There is no parameter {min(unknown)!r}.")
    settings, job = (
        record(**{name: keywords[name] for name in own & keywords.keys()})
        for record, own in zip(records, names, strict=True)
    )
    return settings, job
