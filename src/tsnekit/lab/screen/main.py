"""The page from top to bottom."""

from importlib.resources import files

import streamlit as st

from tsnekit.io.table import counted
from tsnekit.lab import given
from tsnekit.lab.controls import SETTINGS, View, label_of
from tsnekit.lab.presets import PRESETS, preset_of
from tsnekit.lab.run import Run, run_of
from tsnekit.lab.screen.experiments import draw_experiments
from tsnekit.lab.screen.session import (
    bound,
    change,
    current_view,
    plain_errors,
    progress_bar,
    remembered,
    say,
)
from tsnekit.lab.screen.sidebar import chosen_source, draw_sidebar
from tsnekit.lab.screen.steps import draw_steps
from tsnekit.lab.screen.watch import draw_watch
from tsnekit.lab.sources import EXAMPLES, Source

_TABS = {"map": draw_watch, "steps": draw_steps, "experiments": draw_experiments}


def draw() -> None:
    st.set_page_config("t-SNE lab", layout="wide")
    st.html(f"<style>{(files(__package__) / 'style.css').read_text('utf-8')}</style>")
    # Messages have a container of their own, so that the elements below them keep their places.
    heading, notice, messages = st.container(), st.container(), st.container()
    with messages:
        view = current_view({"data": "file"} if given.file else {})
    draw_sidebar(view)
    with heading:
        preset = _presets(view)
    run = None
    with progress_bar("fit") as progress, messages, plain_errors():
        if source := chosen_source(view):
            with notice:
                _notice(preset, source, view)
            key = source, [view[name] for name in SETTINGS]
            run = remembered("run", key, lambda: run_of(source, view, progress))
            _remarks(run, view)
        else:
            st.info("Upload a table or an array on the left, or start the lab as `tsnekit lab FILE`.")
    if run:
        _tabs(run, view | {"color": view["color"] if view["color"] in run.source.columns else ""})


def _presets(view: View) -> str | None:
    def apply(name: str | None) -> None:
        change(**PRESETS[name].values | {"color": "", "row": 1} if name else {})

    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.subheader("t-SNE lab", anchor=False, width="content")
        active = preset_of(view)
        st.pills("Presets", PRESETS, label_visibility="collapsed", **bound("preset", active, apply))
    return active


def _notice(preset: str | None, source: Source, view: View) -> None:
    if view["data"] in EXAMPLES:
        st.markdown(f"**Notice:** {PRESETS[preset].notice}" if preset else EXAMPLES[view["data"]].about)
        return
    prepared = source.prepared
    with st.container(horizontal=True, vertical_alignment="center"):
        features = counted(len(prepared.recipe.columns), "feature")
        st.text(f"{source.title}: {counted(prepared.table.n_rows, 'row')}, {features}.")
        with st.popover("How it was read", type="tertiary"):
            st.text("\n".join([*prepared.table.notes, *prepared.notes]))


def _remarks(run: Run, view: View) -> None:
    perplexity = run.fit.settings.perplexity
    if run.fit.outcome == "diverged":
        say(f"The run diverged after step {run.fit.steps}. This is its last finite map.")
    if perplexity != view["perplexity"]:
        say(f"With {len(run.distinct.first):,} distinct rows, the perplexity is {perplexity:.3g}.")
    if view["color"] and view["color"] not in run.source.columns:
        say(f"This data has no column {view['color'][:40]!r} to colour by.")


def _tabs(run: Run, view: View) -> None:
    names = {label_of("tab", name): name for name in _TABS}
    chosen = bound("tab", label_of("tab", view["tab"]), lambda label: change(tab=names[label]))
    with st.tabs(list(names), **chosen)[list(_TABS).index(view["tab"])], plain_errors():
        _TABS[view["tab"]](run, view)
