"""score-r2"""

from pathlib import Path
from typing import Any

import click

from hapweave.cli.common import INPUT_FILE, OUTPUT_DIR, executable, threads_option
from hapweave.cli.table_options import table_options

_FIELD = click.Choice(["auto", "DS", "GT"], case_sensitive=False)


@executable(
    "score-r2", "score-r2 --truth truth.bcf --imputed imputed.bcf --frequencies panel.bcf --output scores"
)
@click.option(
    "--truth", type=INPUT_FILE, multiple=True, required=True, help="True genotypes. May repeat, by contig."
)
@click.option(
    "--imputed",
    type=INPUT_FILE,
    multiple=True,
    required=True,
    help="Imputed genotypes. Repeat it to compare tools, arrays or depths on the sites that they share.",
)
@click.option("--label", "labels", multiple=True, help="A name for each --imputed. Default: its file's.")
@click.option(
    "--frequencies",
    type=INPUT_FILE,
    multiple=True,
    help="Where MAF comes from: the panel, or its sites with AF, AC and AN, or MAF. Default: the truth.",
)
@click.option(
    "--target",
    "targets",
    type=INPUT_FILE,
    multiple=True,
    help="The imputation's input, or its site list. Its sites are left out, as are those flagged as typed.",
)
@click.option("--include-typed", is_flag=True, help="Score typed sites too.")
@click.option("--masked", type=INPUT_FILE, help="Score only the calls that are missing in this file.")
@click.option("--groups", type=INPUT_FILE, help="A table of sample and group, for scores by group.")
@click.option("--group-column", help="Heading or number of the column of --groups to use. Default: the next.")
@click.option(
    "--field", type=_FIELD, default="auto", help="What to score. Default: DS if there is one, else GT."
)
@click.option("--truth-field", type=_FIELD, default="auto", help="What is true. Default: GT if there is one.")
@click.option(
    "--output", type=OUTPUT_DIR, required=True, help="Folder for report.html, scores.json and the tables."
)
@table_options
@threads_option
def main(output: Path, **options: Any) -> None:
    """Measure imputed genotypes against true ones: r2 and concordance by MAF, site, sample and group.

    Samples are joined by name, and sites by position and alleles.
    """
    from hapweave.evaluation.score_inputs import ScoreRequest
    from hapweave.reports.score_files import write_scores

    write_scores(ScoreRequest(**options), output)
