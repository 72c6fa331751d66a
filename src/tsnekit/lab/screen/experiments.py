"""The experiment that is open."""

import inspect
import io

import streamlit as st

from tsnekit.lab.controls import View, label_of
from tsnekit.lab.experiments import EXPERIMENTS, Bench, Outcome, conduct
from tsnekit.lab.run import Run
from tsnekit.lab.screen.session import bound, change, control, progress_bar, remembered
from tsnekit.lab.screen.steps import draw_chart


def draw_experiments(run: Run, view: View) -> None:
    name = view["experiment"]
    st.pills(
        "Experiment",
        EXPERIMENTS,
        format_func=lambda name: label_of("experiment", name),
        label_visibility="collapsed",
        **bound(
            "experiment", name if name in EXPERIMENTS else None, lambda new: change(experiment=new or "none")
        ),
    )
    if name not in EXPERIMENTS:
        st.markdown("Choose an experiment. It runs when you open it, and again when you change a setting.")
        return
    st.markdown(" ".join(inspect.cleandoc(EXPERIMENTS[name].__doc__ or "").split()))
    with st.container():
        if name == "methods":
            control("methods", view, label_visibility="collapsed")
    key = None if name == "time" else (run, view["color"], view["methods"])
    with progress_bar("experiment") as progress:
        outcome, picture = remembered(name, key, lambda: _drawn(conduct(name, Bench(run, view, progress))))
    with st.container(key=f"outcome-{name}"):
        st.markdown(f"**Measured:** {outcome.sentence}")
        if picture:
            st.image(picture, width="stretch")
        for place, (column, chart) in enumerate(
            zip(st.columns(max(len(outcome.charts), 1)), outcome.charts, strict=False)
        ):
            with column:
                draw_chart(chart, f"{name}-{place}")
        if outcome.table is not None:
            st.table(outcome.table.style.format(precision=2, thousands=","), border="horizontal")


def _drawn(outcome: Outcome) -> tuple[Outcome, bytes]:
    picture = io.BytesIO()
    if outcome.maps:
        # Streamlit would scale down a picture of more than 1,460 pixels, and blur it.
        outcome.maps.savefig(picture, format="png", dpi=1450 / outcome.maps.get_figwidth())
    return outcome, picture.getvalue()
