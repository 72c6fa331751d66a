"""tsnekit lab"""

from pathlib import Path
from typing import IO, Any

import click

from tsnekit.cli import options, terminal


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="[default: 8501, or a free one]")
@click.option("--no-browser", is_flag=True, help="Print the address, and open no browser.")
@options.reading
@options.choosing
def lab(source: Path | IO[bytes] | None, port: int | None, no_browser: bool, **flags: Any) -> None:
    """Learn and tune t-SNE in the browser.

    With FILE, the lab opens on that file, which is read as tsnekit embed reads it. Only this computer can
    reach the lab. Ctrl-C stops it.
    """
    import webbrowser

    from tsnekit.io.table import ReadOptions
    from tsnekit.lab import server
    from tsnekit.lab.sources import UserFile
    from tsnekit.prepare.selection import Choices

    reading, choices = options.take(ReadOptions, flags), options.take(Choices, flags)
    if source is None and (reading, choices) != (ReadOptions(), Choices()):
        raise click.UsageError("The flags for reading a file and choosing its columns need a FILE.")
    if source is not None and not isinstance(source, Path):
        raise click.UsageError("The lab needs a file with a name, not standard input.")
    server.require_streamlit()

    def on_ready(url: str) -> None:
        terminal.say(f"The lab is at {url} until you press Ctrl-C.")
        if not no_browser:
            webbrowser.open(url)

    server.serve(source and UserFile.read(source, reading, choices), port, on_ready)


# The other commands that read a file cannot do without one.
[_file] = (parameter for parameter in lab.params if parameter.name == "source")
_file.required, _file.metavar = False, "[FILE]"
