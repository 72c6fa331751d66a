"""--help with its many flags under headings."""

import click

# By the name of the parameter that a flag sets.
_SECTIONS = {
    "Outputs": "table page figure title color page_columns model audit",
    "Groups and labels": "clusters profile labels suspects duplicates",
    "Reading the file": "sep decimal encoding header sheet use metadata transpose plain",
    "Choosing features": "columns exclude scale cofactor compensate na keep_values",
    "Shaping the map": "n_components perplexity metric pca init exaggeration dof separation "
    "global_weight density_weight kernel",
    "Optimising": "max_iter learning_rate early_exaggeration method optimizer random_state",
    "Large data": "checkpoint device scheduler sample",
}
_HEADINGS = {name: heading for heading, names in _SECTIONS.items() for name in names.split()}


class Sectioned(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in (*_SECTIONS, "Options")}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[_HEADINGS.get(parameter.name or "", "Options")].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
