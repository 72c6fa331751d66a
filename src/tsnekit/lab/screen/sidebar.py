"""The controls, and the data that they choose."""

from copy import copy

import streamlit as st

from tsnekit.io.read import SUFFIXES
from tsnekit.io.table import ReadOptions
from tsnekit.lab import given
from tsnekit.lab.controls import DATA, DEFAULTS, MOST_ROWS, MOST_UPLOAD_MB, SETTINGS, View, label_of
from tsnekit.lab.screen.session import change, control, remembered
from tsnekit.lab.sources import EXAMPLES, Source, UserFile, example_source, file_source
from tsnekit.prepare.selection import Choices

_FILE_CONTROLS = ("exclude", "na", "scale", "metric")


def draw_sidebar(view: View) -> None:
    with st.sidebar:
        control("data", view)
        if view["data"] == "file":
            st.file_uploader(
                "Upload a file", key="uploader", on_change=_keep_upload, label_visibility="collapsed"
            )
            st.caption(
                f"Up to {MOST_UPLOAD_MB} MB and {MOST_ROWS:,} rows. It stays on this computer.",
                help=f"The lab reads {', '.join(SUFFIXES)}.",
            )
        names = _FILE_CONTROLS if view["data"] == "file" else EXAMPLES[view["data"]].controls
        if names:
            with st.expander("Shape the data"):
                for name in names:
                    control(name, view)
        for name in SETTINGS:
            if name == "optimizer" and view["learning_rate"] != "auto":
                control(name, view | {name: "classic"}, disabled=True)
            else:
                control(name, view)


def _keep_upload() -> None:
    """The uploader forgets its file when other data is chosen."""
    st.session_state.upload = st.session_state.uploader
    change(**{name: DEFAULTS[name] for name in (*_FILE_CONTROLS, "color", "row")})


def chosen_source(view: View) -> Source | None:
    key = [view[name] for name in DATA]
    if view["data"] != "file":
        return remembered("source", key, lambda: example_source(view, label_of("data", view["data"])))
    file = given.file
    if upload := st.session_state.get("upload"):
        # A reader moves through its stream and may close it, so it gets a copy.
        file = remembered(
            "upload", upload.file_id, lambda: UserFile.read(copy(upload), ReadOptions(), Choices())
        )
    return remembered("source", [*key, file], lambda: file_source(file, view)) if file else None
