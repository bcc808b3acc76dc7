"""agic-compress: write genotypes to one archive."""

from pathlib import Path
from typing import Any

import click

from hapweave.cli.common import INPUT_FILE, OUTPUT_FILE, executable, seed_option, threads_option
from hapweave.support.errors import UsageError

LOSSY_OPTIONS = ("piece_width", "code_size", "loss", "code_bits", "epochs", "features")


@executable("agic-compress", "agic-compress --input cohort.bcf --output cohort.agic --verify")
@click.option(
    "--input", "source", type=INPUT_FILE, required=True, help="VCF, BCF, PLINK fileset or table of genotypes."
)
@click.option("--output", type=OUTPUT_FILE, required=True, help="The archive to write.")
@click.option("--verify", is_flag=True, help="Decode the new archive and compare it with what was read.")
@click.option(
    "--drop-fields",
    metavar="LIST",
    help="Fields of a VCF or BCF to leave out, such as ID,QUAL,FILTER,INFO/DP,FORMAT/PL. "
    "INFO alone is all of INFO, and FORMAT alone is all of FORMAT but GT. Default: keep everything.",
)
@click.option(
    "--lossy", is_flag=True, help="Store the paper's autoencoder codes. Fills gaps and changes calls."
)
@click.option(
    "--piece-width", type=click.IntRange(1, 64), default=7, show_default=True, help="Lossy: SNPs a piece."
)
@click.option(
    "--code-size", type=click.IntRange(1, 64), default=3, show_default=True, help="Lossy: numbers a code."
)
@click.option(
    "--loss",
    type=click.Choice(["mse", "cross-entropy"]),
    default="mse",
    show_default=True,
    help="Lossy: the training loss.",
)
@click.option(
    "--code-bits", type=click.IntRange(1, 8), default=4, show_default=True, help="Lossy: bits a number."
)
@click.option(
    "--epochs", type=click.IntRange(min=1), default=50, show_default=True, help="Lossy: training epochs."
)
@click.option("--features", type=OUTPUT_FILE, help="Lossy: also write the codes as a TSV, a row a sample.")
@seed_option
@threads_option
def main(source: Path, output: Path, **options: Any) -> None:
    """Compress genotypes into one archive. Everything comes back unless --lossy or --drop-fields is given."""
    raise UsageError("not built yet")
