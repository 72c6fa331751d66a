"""What lasts from one redraw to the next: the view, which the URL mirrors, and the results made for it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import streamlit as st

from tsnekit.lab import given
from tsnekit.lab.controls import CONTROLS, Choice, Number, View, from_query, label_of, to_query
from tsnekit.lab.run import Progress
from tsnekit.runtime import wording

Value = TypeVar("Value")

_PATIENCE_SECONDS, _PROGRESS_SECONDS = 0.7, 0.2


def current_view(opening: dict[str, str]) -> View:
    """From the controls if one was touched, else from the URL: it is new, or the back button changed it."""
    state, query = st.session_state, st.query_params.to_dict()
    if not state.pop("touched", False) and query != state.get("query"):
        state.view, complaints = from_query(opening | query)
        for complaint in complaints[:5]:
            say(complaint)
    state.query = to_query(state.view)
    if query != state.query:
        st.query_params.from_dict(state.query)
    return dict(state.view)


def change(**values: Any) -> None:
    st.session_state.view |= values
    st.session_state.touched = True


def bound(key: str, value: Any, on_change: Callable[[Any], None]) -> dict[str, Any]:
    """The arguments of a widget that shows `value`, and reports the user's."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: on_change(st.session_state[key])}


def control(name: str, view: View, **looks: Any) -> None:
    spec, value = CONTROLS[name], view[name]
    common = {"help": spec.help, **bound(name, value, lambda new: change(**{name: new})), **looks}
    if isinstance(spec, Choice) and len(spec.options) <= 3:
        st.segmented_control(spec.label, spec.options, format_func=spec.written, required=True, **common)
    elif isinstance(spec, Choice):
        st.selectbox(spec.label, spec.options, format_func=spec.written, **common)
    elif isinstance(spec, Number) and len(spec.stops) == 2:
        st.number_input(spec.label, *spec.stops, **common)
    elif isinstance(spec, Number):
        stops = sorted({*spec.stops, spec.default, value}, key=lambda stop: -1 if stop == "auto" else stop)
        st.select_slider(spec.label, stops, format_func=spec.written, **common)
    else:
        st.text_input(spec.label, **common)


def remembered(name: str, key: Any, compute: Callable[[], Value]) -> Value:
    """The last result under this name if it was made for the same key, or else a new one."""
    memory = st.session_state.setdefault("memory", {})
    last = memory.get(name)
    if last is None or last[0] != key:
        memory[name] = last = key, compute()
    return last[1]


@contextmanager
def progress_bar(job: str) -> Iterator[Progress]:
    """Shows only if the job is slow. Each update also lets Streamlit drop a job whose view is out of date."""
    place, due = st.container(key=f"progress-{job}").empty(), time.monotonic() + _PATIENCE_SECONDS

    def progress(share: float) -> None:
        nonlocal due
        if time.monotonic() > due:
            place.progress(share, f"Working: {share:.0%}. You can change a setting meanwhile.")
            due = time.monotonic() + _PROGRESS_SECONDS

    try:
        yield progress
    finally:
        place.empty()


def say(sentence: str) -> None:
    """As plain text, since it may quote a file or a URL. Streamlit's own alerts would read it as Markdown."""
    with st.container(border=True, horizontal=True, wrap=False, vertical_alignment="center"):
        st.markdown(":orange[:material/warning:]", width="content")
        st.text(sentence, width="stretch")


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        with wording.using(option=_as_control):
            yield
    except (ValueError, MemoryError, ImportError, OSError) as error:
        say(str(error) or "Out of memory.")


def _as_control(name: str, value: Any) -> str:
    """A control by its label. Any other option is a flag of the command that started the lab."""
    if name not in CONTROLS:
        return f"{given.command_wording.option(name, value)} (a flag of tsnekit lab FILE)"
    values = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return " ".join([f"“{CONTROLS[name].label}”", *(label_of(name, str(each)) for each in values)])
