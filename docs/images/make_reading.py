"""Draws the pictures of docs/reading-a-map.md, and prints what the audit says of each map."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.decomposition import PCA

import tsnekit
from tsnekit import datasets

# picture -> its data, and the settings of each panel after the first, which shows the data by PCA
PICTURES = {
    "sizes": (datasets.unequal_spreads(600), [{}, {"density_weight": 1}]),
    "distances": (datasets.unequal_distances(600), [{}, {"global_weight": 0.5}]),
    "islands": (datasets.sheet(600), [{"perplexity": 2}, {}]),
    "outliers": (datasets.routes(special=0.05), [{}, {"global_weight": 0.5}]),
    "settling": (datasets.routes(), [{"optimizer": "classic", "max_iter": 50}, {"learning_rate": 2000}, {}]),
}


def save(name: str, data: datasets.Dataset, maps: dict) -> None:
    drawn = io.BytesIO()
    color = np.where(data.color, "special", "usual") if data.color.dtype == bool else data.color
    tsnekit.plot_grid(maps, color).savefig(drawn, dpi=80)
    path = Path(__file__).with_name(f"reading-{name}.png")
    Image.open(drawn).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


for name, (data, panels) in PICTURES.items():
    maps = {"PCA": PCA(2).fit_transform(data.X)}
    for settings in panels:
        title = ", ".join(f"{key}={value}" for key, value in settings.items()) or "t-SNE"
        model = tsnekit.TSNE(random_state=0, **settings).fit(data.X)
        maps[title] = model.embedding_
        print(f"{name}, {title}: {tsnekit.audit(data.X, model).codes}")
    save(name, data, maps)

data = datasets.routes(n_factors=3)
refits = tsnekit.audit(data.X, tsnekit.TSNE(random_state=0).fit(data.X), full=True).maps
save(
    "starts",
    datasets.Dataset(data.X, factors=data.factors[:, 2:]),
    {name: Y for name, Y in refits.items() if "start" in name},
)
