"""Draws the pictures of the README and the docs, beside this file."""

import io
from pathlib import Path

import click
import numpy as np
import pandas as pd
from PIL import Image
from sklearn.decomposition import PCA

import tsnekit
from tsnekit import datasets


@click.group(chain=True, help=__doc__)
def main() -> None:
    pass


@main.command("map")
@click.argument("data", type=click.Path(exists=True, dir_okay=False))
def readme_map(data: str) -> None:
    """The README's map, of an .npz with the rows X and their labels y."""
    with np.load(data) as arrays:
        X, labels = arrays["X"], pd.Categorical(arrays["y"])
    Y = tsnekit.TSNE(pca=50, random_state=0).fit_transform(X)
    save_figure("map", tsnekit.plot(Y, labels), dpi=140)


@main.command()
def reading() -> None:
    """The pictures of reading-a-map.md. Prints what the audit says of each map."""
    # picture -> its data, and the settings of each panel after the first, which shows the data by PCA
    pictures = {
        "sizes": (datasets.unequal_spreads(600), [{}, {"density_weight": 1}]),
        "distances": (datasets.unequal_distances(600), [{}, {"global_weight": 0.5}]),
        "islands": (datasets.sheet(600), [{"perplexity": 2}, {}]),
        "outliers": (datasets.routes(special=0.05), [{}, {"global_weight": 0.5}]),
        "settling": (
            datasets.routes(),
            [{"optimizer": "classic", "max_iter": 50}, {"learning_rate": 2000}, {}],
        ),
    }
    for name, (data, panels) in pictures.items():
        maps = {"PCA": PCA(2).fit_transform(data.X)}
        for settings in panels:
            title = ", ".join(f"{key}={value}" for key, value in settings.items()) or "t-SNE"
            model = tsnekit.TSNE(random_state=0, **settings).fit(data.X)
            maps[title] = model.embedding_
            print(f"{name}, {title}: {tsnekit.audit(data.X, model).codes}")
        color = np.where(data.color, "special", "usual") if data.color.dtype == bool else data.color
        save_figure(f"reading-{name}", tsnekit.plot_grid(maps, color))

    data = datasets.routes(n_factors=3)
    refits = tsnekit.audit(data.X, tsnekit.TSNE(random_state=0).fit(data.X), full=True).maps
    starts = {name: Y for name, Y in refits.items() if "start" in name}
    save_figure("reading-starts", tsnekit.plot_grid(starts, data.factors[:, 2]))


@main.command()
def lab() -> None:
    """The screenshot of lab.md. Needs chromium on the path."""
    from benchmarks.lab import running_lab

    with running_lab(1280, 740) as (page, url):
        page.set_default_timeout(120_000)
        page.goto(url)
        page.get_by_role("radio", name="Special trips").click()
        page.wait_for_url("**special=**")
        page.wait_for_selector("[data-test-script-state=notRunning]")
        page.wait_for_timeout(8000)  # the animation plays to its end
        save("lab", page.screenshot())


def save_figure(name: str, figure, dpi: int = 80) -> None:
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=dpi)
    save(name, drawn.getvalue())


def save(name: str, png: bytes) -> None:
    """With a palette, which keeps the file small."""
    picture = Image.open(io.BytesIO(png)).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
    picture.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


if __name__ == "__main__":
    main()
