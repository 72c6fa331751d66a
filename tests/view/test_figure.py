import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from tsnekit.view.colors import MISSING, MUTED
from tsnekit.view.figure import plot


def blobs(n_axes=2, size=60):
    group = np.repeat([0, 1, 2], size)
    return np.random.default_rng(0).normal(size=(3 * size, n_axes)) + 12 * group[:, None], group


def saved(figure, kind="png"):
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=50)
    return file.getvalue()


def legend_of(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


@pytest.mark.parametrize("n_axes", [1, 2, 3])
def test_groups_get_labels_and_a_legend_on_axes_without_ticks(n_axes):
    Y, group = blobs(n_axes)
    figure = plot(Y, group)
    assert figure._repr_png_().startswith(b"\x89PNG")
    (ax,) = figure.axes
    assert sorted(text.get_text() for text in ax.texts) == legend_of(figure) == ["0", "1", "2"]
    assert not len(ax.get_xticks()) + len(ax.get_yticks())
    assert ax.get_aspect() in (1, "equal")


def test_labels_lie_on_their_groups_and_mixed_groups_get_none():
    Y, group = blobs()
    for label in plot(Y, group).axes[0].texts:
        assert label.xy == pytest.approx([12 * int(label.get_text())] * 2, abs=1.5)
    Y, _ = blobs(size=600)
    assert not plot(Y, np.arange(len(Y)) % 3).axes[0].texts


def test_labels_do_not_hide_small_groups():
    Y, group = blobs()
    figure = plot(Y, [f"a rather long name, {one}" for one in group])
    figure.draw_without_rendering()
    (ax,) = figure.axes
    pixels = ax.transData.transform(Y)
    assert [label.get_window_extent().count_contains(pixels) for label in ax.texts] == [0, 0, 0]


def test_long_labels_stay_inside_the_figure():
    Y, group = blobs()
    figure = plot(Y * [1, 0.2], [f"a group with a rather long name, number {one}" for one in group])
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].texts]
    assert len(boxes) == 3
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_each_point_gets_its_own_rows_color():
    Y, group = blobs()
    Y[::7] = np.nan
    names = pd.Series(np.array(["a", "b", None])[group], index=np.arange(180)[::-1])
    figure = plot(Y, names)
    dots = figure.axes[0].collections[0]
    drawn = pd.Series(map(to_hex, dots.get_facecolors())).groupby(np.rint(dots.get_offsets()[:, 0].data / 12))
    keys = [to_hex(key.get_color()) for key in figure.axes[0].get_legend().legend_handles]
    assert drawn.size().sum() == 154
    assert [list(colors) for colors in drawn.unique()] == [[key] for key in keys]
    assert (legend_of(figure), keys[-1]) == (["a", "b", "missing"], MISSING)


def test_numbers_get_a_color_bar_whose_ticks_are_true():
    Y, _ = blobs()
    bar = plot(Y, pd.Series(np.linspace(0, 0.9, 180), name="depth")).axes[1]
    assert bar.get_ylabel() == "depth"
    assert [float(tick.get_text()) for tick in bar.get_yticklabels()] == pytest.approx(0.9 * bar.get_yticks())


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_users_text_is_not_read_as_markup(kind):
    Y, group = blobs()
    names = ["$x^$", "<b>&", "_a"]
    figure = plot(Y, pd.Series(np.array(names)[group], name="$y_$"), title=r"$\nothing^$ here")
    assert saved(figure, kind)
    assert legend_of(figure) == names
    assert saved(plot(Y, pd.Series(Y[:, 0], name="$y_$")), kind)


def test_control_characters_leave_the_svg_well_formed():
    Y, group = blobs()
    names = pd.Series(["a\0b", "\x1b[31mred", "x\x0cy\uffff"], dtype=object)
    figure = plot(Y, names[group].rename("kind\x1b[2J"), title="one\x07\ntwo")
    assert ElementTree.fromstring(saved(figure, "svg")).tag.endswith("svg")
    assert sorted(legend_of(figure)) == ["a\ufffdb", "x y\ufffd", "\ufffd[31mred"]


@pytest.mark.parametrize("n_axes", [2, 3])
def test_only_many_points_are_rasterised(n_axes):
    assert b"<image" not in saved(plot(blobs(n_axes)[0]), "svg")
    assert b"<image" in saved(plot(blobs(n_axes, size=2000)[0]), "svg")


def test_equal_rows_share_one_larger_marker():
    dots = plot([[0, 0], [1, 1], [0, 0], [0, 0]]).axes[0].collections[0]
    size = dict(zip(dots.get_offsets()[:, 0], dots.get_sizes(), strict=True))
    assert len(dots.get_sizes()) == 2
    assert size[0] > size[1]


def test_draws_over_an_older_map_into_given_axes():
    Y, _ = blobs()
    figure = Figure()
    ax = figure.subfigures(1, 2)[1].add_subplot()
    assert plot(Y[:5], ax=ax, background=Y) is figure
    assert [len(dots.get_offsets()) for dots in ax.collections] == [180, 5]
    assert to_hex(ax.collections[0].get_facecolor()[0]) == MUTED


@pytest.mark.parametrize("Y", [[[1, 2]], np.zeros((5, 1)), np.zeros((5, 3))])
def test_a_map_without_extent_is_drawn(Y):
    assert saved(plot(Y, ["a"] * len(Y)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Y": np.zeros((4, 5))}, "1, 2 or 3 columns"),
        ({"Y": [["a", "b"]]}, "as numbers"),
        ({"Y": [[np.inf, 0]]}, "infinite"),
        ({"Y": [[np.nan, 0]]}, "no row with coordinates"),
        ({"Y": np.eye(2), "color": [1, 2, 3]}, "3 values, but Y has 2 rows"),
        ({"Y": np.eye(2), "color": "red"}, "one value for each row"),
        ({"Y": np.eye(2), "background": np.eye(3)}, "background has 3 columns"),
        ({"Y": np.eye(3), "ax": Figure().add_subplot()}, "3-D map needs axes with"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        plot(**arguments)


def test_saving_needs_no_pyplot():
    script = (
        "import io, sys; from tsnekit.view.figure import plot;"
        "plot([[0, 1], [1, 0]], [1, 2]).savefig(io.BytesIO()); sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_name_is_not_broken_at_a_hyphen_which_would_read_as_a_minus():
    Y, group = blobs()
    names = np.array(["CD14+ CD16+ CD4+ HLA-DR+", "CD3+", "CD19+"])[group]
    for figure in plot(Y, names), plot(Y, regions=names):
        assert any("HLA-DR+" in text.get_text() for text in figure.axes[0].texts)
