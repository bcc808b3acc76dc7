"""Writing calls as a table: into the table that they came from, or as a new one."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from hapweave.formats.grid import Grid, cell_text, make_grid, quoted, text_style, text_word, write_grid
from hapweave.formats.reader import GenotypeSource
from hapweave.formats.table import TableFile
from hapweave.genome.calls import ABSENT, MISSING, CallBlock
from hapweave.support.errors import UsageError

TABLE_FORMATS = ("csv", "tsv", "xlsx", "hapmap")
_ENDINGS = {".hmp.txt": "hapmap", ".hmp": "hapmap", ".csv": "csv", ".tsv": "tsv", ".xlsx": "xlsx"}
_HAPMAP_COLUMNS = [
    "rs#",
    "alleles",
    "chrom",
    "pos",
    "strand",
    "assembly#",
    "center",
    "protLSID",
    "assayLSID",
    "panelLSID",
    "QCcode",
]
_HAPMAP_BLANKS = ["+", *["NA"] * 6]


def table_format(path: Path, output_format: str | None = None) -> str | None:
    """The table format that an option or else the file's name asks for, if any."""
    if output_format:
        return output_format if output_format in TABLE_FORMATS else None
    name = path.name.lower().removesuffix(".gz")
    return next((found for ending, found in _ENDINGS.items() if name.endswith(ending)), None)


def is_table_output(path: Path, output_format: str | None = None) -> bool:
    is_text = not output_format and path.name.lower().removesuffix(".gz").endswith((".txt", ".raw"))
    return is_text or table_format(path, output_format) is not None


def write_filled_table(
    source: GenotypeSource, blocks: Iterable[CallBlock], path: Path, output_format: str | None = None
) -> None:
    """Write all the blocks of `source`, in their order. Of a table, only the missing cells change."""
    wanted = table_format(path, output_format)
    table = source.files[0]
    if (
        len(source.files) > 1
        or not isinstance(table, TableFile)
        or (wanted == "hapmap" and not _is_hapmap(table))
    ):
        write_table(source.samples, blocks, path, wanted or "tsv")
    else:
        write_grid(_filled(table, blocks), path, wanted)


def _is_hapmap(table: TableFile) -> bool:
    return {"rs#", "rs", "qccode"} & {cell_text(word).lower() for word in table.grid.words} != set()


def _filled(table: TableFile, blocks: Iterable[CallBlock]) -> Grid:
    words = list(table.grid.words)
    codes = table.grid.codes.astype(np.min_scalar_type(len(words) + 256))
    code_of: dict[tuple[str, str], int] = {}
    done = 0
    for block in blocks:
        markers = table.order[done : done + len(block.sites)]
        done += len(markers)
        before = table.calls(markers)[0]
        for marker, old, new in zip(markers, before, block.alleles, strict=True):
            samples = np.flatnonzero((old[:, 0] == MISSING) & (old[:, 1] == MISSING) & (new[:, 0] >= 0))
            first, second = new[samples].T.astype(np.intp)
            symbols = table.marker_symbols[marker]
            pairs = first * len(symbols) + np.where(second < 0, first, second)
            lookup = np.zeros(len(symbols) ** 2, codes.dtype)
            for pair in set(pairs.tolist()) if symbols else ():
                call = symbols[pair // len(symbols)], symbols[pair % len(symbols)]
                if call not in code_of:
                    code_of[call] = len(words)
                    words.append(table.spelling.word(call))
                lookup[pair] = code_of[call]
            if symbols:
                codes[table.address(marker, samples)] = lookup[pairs]
    return Grid(codes, words, table.grid.style)


def write_table(samples: Sequence[str], blocks: Iterable[CallBlock], path: Path, output_format: str) -> None:
    """A new table with a row a marker: HapMap, or letters such as A/G after marker, chr, pos and alleles."""
    separator = "," if output_format == "csv" else "\t"
    is_workbook, is_hapmap = output_format == "xlsx", output_format == "hapmap"

    def word(text: str) -> str:
        return quoted(text) if is_workbook else text_word(text, separator)

    def rows() -> Iterator[list[str]]:
        yield list(
            map(word, [*(_HAPMAP_COLUMNS if is_hapmap else ["marker", "alleles", "chr", "pos"]), *samples])
        )
        for block in blocks:
            sites = block.sites
            for pos, ref, alt, name, calls in zip(
                sites.pos, sites.ref, sites.alt, sites.ids, block.alleles, strict=True
            ):
                alleles = [ref] if alt == "." else [ref, *alt.split(",")]
                letters = [*_letters(path, alleles, f"{sites.contig}:{pos}"), "N"]
                texts = np.array(
                    [[word(("" if is_hapmap else "/").join([a, b])) for b in letters] for a in letters],
                    object,
                )
                first, second = calls.T
                name = f"{sites.contig}_{pos}" if name == "." else name
                labels = [word(name), word("/".join(letters[:-1])), word(sites.contig), str(pos)]
                cells = texts[np.maximum(first, MISSING), np.where(second == ABSENT, first, second)].tolist()
                yield [*labels, *(_HAPMAP_BLANKS if is_hapmap else []), *cells]

    grid = make_grid(path, rows(), text_style(separator))
    write_grid(
        Grid(grid.codes, grid.words, {"sheets": [["genotypes", len(grid.codes)]]}) if is_workbook else grid,
        path,
    )


def _letters(path: Path, alleles: list[str], place: str) -> list[str]:
    """Each allele as one character; an indel is I and D."""
    if all(len(allele) == 1 and allele.upper() in "ACGTNID" for allele in alleles):
        return [allele.upper() for allele in alleles]
    if len(alleles) == 2 and len(alleles[0]) != len(alleles[1]) and "".join(alleles).isalpha():
        return ["I", "D"] if len(alleles[0]) > len(alleles[1]) else ["D", "I"]
    raise UsageError(f"{path}: a table of letters cannot hold the alleles at {place}. Write VCF or BCF.")
