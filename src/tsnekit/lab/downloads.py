"""What a user takes away: the same table and page as the command writes, and the lines that make the map."""

import io
from dataclasses import replace

from tsnekit.io.write import write_delimited
from tsnekit.lab.run import Run
from tsnekit.lab.sources import call
from tsnekit.workflows.embed import describe_settings
from tsnekit.workflows.pictures import result_page


def coordinates(run: Run) -> bytes:
    file = io.BytesIO()
    write_delimited(run.result().table(), file)
    return file.getvalue()


def page(run: Run, color: str) -> bytes:
    scores = {"KL divergence": run.fit.kl_divergence, **run.scores}
    result = replace(
        run.result(color),
        settings=describe_settings(run.source.prepared, run.fit, run.parameters),
        scores={name: f"{score:.3g}" for name, score in scores.items()},
        report=run.report,
    )
    return result_page(result).html.encode(errors="replace")


def python_lines(run: Run) -> str:
    return f"""\
import tsnekit
{run.source.code}
model = tsnekit.{call("TSNE", run.parameters)}
Y = model.fit_transform(X)
print(tsnekit.audit(X, model))
"""
