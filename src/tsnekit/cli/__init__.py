"""The tsnekit command. Commands import the library only when they run, so that --help answers at once."""

import click

from tsnekit.cli.compare import compare
from tsnekit.cli.demo import demo
from tsnekit.cli.embed import embed
from tsnekit.cli.lab import lab
from tsnekit.cli.place import place
from tsnekit.cli.terminal import PlainErrors


@click.group(
    cls=PlainErrors, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="tsnekit")
def main() -> None:
    """Fast t-SNE: from a file to a map that you can explore.

    \b
    tsnekit embed cells.h5ad --png cells.png     a figure
    tsnekit embed texts.parquet                  coordinates, and a page to search
    tsnekit embed may.xlsx --model map.tsne      the same, and keep the map
    tsnekit place map.tsne june.xlsx             new rows in that map
    """


main.add_command(embed)
main.add_command(place)
main.add_command(compare)
main.add_command(demo)
main.add_command(lab)
