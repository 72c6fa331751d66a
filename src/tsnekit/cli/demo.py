"""tsnekit demo"""

import time
from pathlib import Path

import click


@click.command()
def demo() -> None:
    """Map 1,797 handwritten digits, as a figure and a page."""
    import pandas as pd
    from sklearn.datasets import load_digits

    from tsnekit.io.columns import table_from_frame
    from tsnekit.prepare.plan import prepare
    from tsnekit.workflows.embed import embed
    from tsnekit.workflows.outputs import Outputs, write_outputs
    from tsnekit.workflows.pictures import page_contents

    outputs = Outputs(page=Path("digits.tsne.html"), figure=Path("digits.tsne.png"))
    outputs.check([])
    digits = load_digits()
    frame = pd.DataFrame(digits.data, columns=digits.feature_names).assign(digit=digits.target)
    prepared = prepare(table_from_frame(frame))
    click.echo(f"Mapping {len(frame):,} handwritten digits of {len(prepared.recipe.columns)} pixels each.")
    start = time.perf_counter()
    result = embed(prepared, title="Handwritten digits", verbose=1)
    click.echo(f"Mapped and scored in {time.perf_counter() - start:.1f} s.")
    for name, score in result.scores.items():
        click.echo(f"  {name:<18}{score}")
    for line in write_outputs(result, outputs, page_contents(prepared)):
        click.echo(line)
