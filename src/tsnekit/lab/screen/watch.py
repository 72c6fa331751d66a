"""The run as an animation, with its KL curve, scores, audit and downloads."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from tsnekit.analysis.report import Report
from tsnekit.lab import downloads
from tsnekit.lab.controls import View
from tsnekit.lab.run import Run
from tsnekit.lab.screen.session import bound, change
from tsnekit.view import player

_SCORE_HELP = {
    "Neighbours kept": "The share of a point's ten nearest in the data that are its ten nearest in the map.",
    "Trustworthiness": "1 if the map puts no strangers among a point's ten nearest, and 0.5 by chance.",
    "Factors' R²": "How much of the hidden factors a quadratic function of the map recovers, from 0 to 1.",
}


def mount(part: str, data: dict[str, Any], key: str, **callbacks: Any) -> None:
    st.components.v2.component(f"tsnekit_{part}", **player.assets(part))(key=key, data=data, **callbacks)


def draw_watch(run: Run, view: View) -> None:
    left, right = st.columns([3, 2], gap="medium")
    with left:
        colors = run.colors(view["color"])
        mount("player", player.film(run.frames, colors, run.source.row_numbers), "player")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            shown = bound("color", getattr(colors, "name", None), lambda name: change(color=name or ""))
            st.selectbox("Colour by", run.source.columns, placeholder="No column", width=180, **shown)
            _downloads(run, view["color"])
    with right:
        mount("curve", player.curve(run.curve, sum(step.early for step in run.schedule)), "curve")
        with st.container(horizontal=True):
            for name, score in run.scores.items():
                st.metric(
                    name,
                    f"{score:.0%}" if name == "Neighbours kept" else f"{score:.3f}",
                    help=_SCORE_HELP[name],
                )
        _findings(run.report)


def _downloads(run: Run, color: str) -> None:
    """Each file is made only when its button is pressed."""
    files: dict[str, tuple[Callable[[], Any], str, str]] = {
        "Coordinates": (
            lambda: downloads.coordinates(run),
            "map.tsne.csv",
            "A CSV file with a line for each row.",
        ),
        "Page": (
            lambda: downloads.page(run, color),
            "map.tsne.html",
            "One file to explore offline. It holds the carried columns and, coarsely, up to 50 features.",
        ),
        "Python": (lambda: downloads.python_lines(run), "make_map.py", "The lines that make this map."),
    }
    for label, (make, name, help) in files.items():
        st.download_button(label, make, name, help=help, on_click="ignore", icon=":material/download:")


def _findings(report: Report) -> None:
    st.markdown(f"**{report.headline}**")
    for finding in report.findings:
        with st.container(key=f"finding-{finding.code}", gap="xxsmall"):
            st.markdown(f"**{finding.message}**")
            st.text(f"{finding.measurement} {finding.advice}")
    if report.passed:
        with st.expander("What passed", type="compact"):
            st.text("\n\n".join(f"{check.code}: {check.measurement}" for check in report.passed))
    if report.skipped:
        with st.expander("What could not be checked", type="compact"):
            st.text("\n\n".join(report.not_checked))
