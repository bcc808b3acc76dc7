"""Filling a file: from any format that can be read, into the one asked for."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from hapweave import __version__
from hapweave.agic.fill_settings import FillSettings
from hapweave.agic.fill_tally import FillTally
from hapweave.agic.filling import fill_blocks
from hapweave.formats.grid import text_word
from hapweave.formats.plink_writer import plink_format, write_plink
from hapweave.formats.reader import GenotypeSource, open_genotypes
from hapweave.formats.table_options import TableLayout
from hapweave.formats.table_writer import is_table_output, write_filled_table
from hapweave.formats.writer import OutputHeader, choose_format, open_writer, provenance_lines
from hapweave.genome.calls import CallBlock
from hapweave.support.errors import DataError, UsageError
from hapweave.support.extras import require_torch
from hapweave.support.output import refuse_overwriting, staged
from hapweave.support.progress import track

log = logging.getLogger("hapweave")
REPORT_VERSION = 1
DEFAULTS = FillSettings()


def fill_file(
    path: Path,
    output: Path,
    settings: FillSettings = DEFAULTS,
    *,
    output_format: str | None = None,
    layout: TableLayout | None = None,
    confidence: Path | None = None,
    report: Path | None = None,
) -> dict[str, Any]:
    """Write `path` to `output` with its missing calls filled, and return what `report` is given."""
    if settings.method == "default" and settings.network == "always":
        require_torch("agic-impute --network always")
    elif settings.method in ("zeros", "most-frequent-autoencoder"):
        require_torch(f"agic-impute --method {settings.method}")
    outputs = [name.resolve() for name in (output, confidence, report) if name]
    if len(set(outputs)) < len(outputs):
        raise UsageError("--output, --confidence and --report name the same file. Give each its own.")
    with open_genotypes(path, threads=settings.threads, layout=layout) as source, ExitStack() as stack:
        refuse_overwriting(outputs, [*source.paths, layout.map if layout else None])
        if not source.samples or "GT" not in source.fields:
            raise DataError(f"{path} has no calls (GT) to fill from. Give a file with samples and genotypes.")
        write = _writer(source, output, output_format, settings.threads)
        report_file = stack.enter_context(staged(report)) if report else None
        tally = FillTally()
        # With phase sets, phase holds only within a set, and a filled call belongs to none.
        whole_phase = not source.fields & {"PS", "PID"}
        blocks = fill_blocks(source.blocks(), len(source.samples), settings, tally, keep_phase=whole_phase)
        if confidence:
            listing = stack.enter_context(staged(confidence)).open(
                "w", encoding="utf-8", errors="surrogateescape"
            )
            blocks = _listed(blocks, source.samples, stack.enter_context(listing))
        write(track(blocks, "Blocks filled"))
        summary = {
            "report_version": REPORT_VERSION,
            "hapweave_version": __version__,
            "method": settings.method,
            "seed": settings.seed,
            "samples": len(source.samples),
            **tally.summary(),
        }
        if report_file:
            report_file.write_text(json.dumps(summary, indent=1) + "\n")
    _tell(path, source, tally)
    return summary


def _writer(
    source: GenotypeSource, output: Path, output_format: str | None, threads: int
) -> Callable[[Iterable[CallBlock]], None]:
    if kind := plink_format(output, output_format):
        return partial(write_plink, source, path=output, kind=kind)
    as_table = partial(write_filled_table, source, path=output, output_format=output_format)
    if is_table_output(output, output_format):
        return as_table
    try:
        chosen = choose_format(output, output_format)
    except UsageError:
        if source.format == "table":
            return as_table
        raise
    if source.format in ("vcf", "bcf"):
        from hapweave.agic.fill_records import write_refilled

        binary = source.format == "bcf"
        return partial(
            write_refilled, source.paths[0], binary, path=output, output_format=chosen, threads=threads
        )

    def write(blocks: Iterable[CallBlock]) -> None:
        header = OutputHeader(source.samples, source.contigs, ("GT", "CONF"), meta=provenance_lines())
        with open_writer(output, header, output_format=chosen, threads=threads) as writer:
            for block in blocks:
                writer.write(block)

    return write


def _listed(blocks: Iterable[CallBlock], samples: list[str], file: TextIO) -> Iterator[CallBlock]:
    """Pass the blocks on, writing a line for each filled call."""
    word = partial(text_word, separator="\t")
    names = list(map(word, samples))
    print("contig", "position", "marker", "sample", "call", "confidence", sep="\t", file=file)
    for block in blocks:
        sites = block.sites
        assert block.confidence is not None
        for row, chances in enumerate(block.confidence):
            place = f"{word(sites.contig)}\t{sites.pos[row]}\t{word(sites.ids[row])}"
            letters = [sites.ref[row], *sites.alt[row].split(",")]
            filled = np.flatnonzero(~np.isnan(chances))
            for sample, call, chance in zip(
                filled.tolist(), block.alleles[row, filled].tolist(), chances[filled].tolist(), strict=True
            ):
                text = word("/".join(letters[allele] for allele in call if allele >= 0))
                file.write(f"{place}\t{names[sample]}\t{text}\t{chance:.3f}\n")
        yield block


def _tell(path: Path, source: GenotypeSource, tally: FillTally) -> None:
    log.info("Filled %s of %s missing calls.", f"{tally.filled.sum():,}", f"{tally.missing:,}")
    if (accuracy := tally.estimated_accuracy) is not None:
        log.info(
            "Of %s known calls that were hidden as a test, %.2f%% came back right.",
            f"{tally.hidden.sum():,}",
            100 * accuracy,
        )
    if tally.without_calls:
        log.warning(
            "%s calls stay missing, at markers where no sample has a call.", f"{tally.without_calls:,}"
        )
    if tally.unlinked:
        advice = "Give their positions with --map." if source.format == "table" else "Check their positions."
        log.warning(
            "%s: neighbouring markers show no linkage, so they may not be in genome order, and the filled "
            "calls are weak. %s",
            path,
            advice,
        )
