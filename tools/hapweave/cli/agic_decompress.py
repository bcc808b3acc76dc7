"""agic-decompress: restore, check or describe an archive."""

from pathlib import Path
from typing import Any

import click

from hapweave.cli.common import INPUT_FILE, OUTPUT_FILE, executable, threads_option
from hapweave.support.errors import UsageError


@executable(
    "agic-decompress", "agic-decompress --input cohort.agic --output part.vcf.gz --region chr2:1-500000"
)
@click.option("--input", "source", type=INPUT_FILE, required=True, help="The archive.")
@click.option("--output", type=OUTPUT_FILE, help="The file to write. Not needed with --check or --info.")
@click.option(
    "--output-format", help="Default: by the output's extension, else the format that was compressed."
)
@click.option("--region", metavar="CONTIG[:START-END]", help="Only the records whose position lies here.")
@click.option(
    "--samples", metavar="FILE|LIST", help="Only these samples: a file of names, or names with commas."
)
@click.option("--check", is_flag=True, help="Decode everything and test every checksum.")
@click.option("--info", is_flag=True, help="Print what the archive holds, as lines of name, tab and value.")
@threads_option
def main(source: Path, **options: Any) -> None:
    """Restore genotypes from an archive."""
    raise UsageError("not built yet")
