"""One point, followed through the method."""

import numpy as np
import streamlit as st

from tsnekit.lab.controls import View
from tsnekit.lab.point import point_of
from tsnekit.lab.run import Run
from tsnekit.lab.screen.session import change, control
from tsnekit.lab.screen.watch import mount
from tsnekit.layout.similarity import Similarity
from tsnekit.view import charts, player


def draw_chart(chart: charts.Chart, key: str) -> None:
    st.plotly_chart(
        chart, theme=None, key=key, height=chart["layout"]["height"], config={"displayModeBar": False}
    )


def draw_steps(run: Run, view: View) -> None:
    point, numbers = point_of(run, view["row"]), run.source.row_numbers
    view, rows = view | {"row": int(numbers[point.index])}, numbers[point.neighbors]
    picking, first = st.columns(2, gap="medium")
    with picking:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown("**Click a point**, or type its row.", width="content")
            control("row", view, width=130, label_visibility="collapsed")
        film = player.film({0: run.fit.embedding}, run.colors(view["color"]), numbers)
        film |= player.spokes(point.index, point.neighbors, point.conditional)
        mount("player", film, "picker", on_row_change=lambda: change(row=int(st.session_state.picker.row)))
    with first:
        st.markdown(
            "**1. Choose neighbours.** A bell curve around the point turns distances in the data into "
            f"probabilities. Its width is set so that they are as uncertain as a fair pick among "
            f"{run.fit.settings.perplexity:.3g}: the perplexity. "
            f"The nearest neighbour gets {point.conditional[0]:.0%}."
        )
        draw_chart(charts.neighbor_probabilities(point.distances, point.conditional, rows), "probabilities")
    second, third = st.columns(2, gap="medium")
    with second:
        st.markdown(
            "**2. Measure the map.** A kernel turns distances in the map into similarities. Student's has a "
            "heavy tail, so a neighbour may sit farther off at little cost. "
            "Each dot is one of this point's neighbours."
        )
        kernels = {"Student": Similarity("student"), "Gaussian": Similarity("gaussian")}
        used = "Student" if run.fit.settings.kernel == "student" else "Gaussian"
        draw_chart(charts.kernel_curves(kernels, used, point.map_distances, rows), "kernels")
    with third:
        st.markdown(
            "**3. Move.** P is a pair's share of all similarity in the data, and Q its share in the map. "
            f"Where P is larger the pair attracts, as {np.count_nonzero(point.p > point.q)} of these "
            f"{len(rows)} do. Where Q is larger, it repels. The run ends when these forces cancel."
        )
        draw_chart(charts.p_against_q(point.p, point.q, rows), "forces")
