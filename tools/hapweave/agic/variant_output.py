"""Writing the records of a VCF or BCF archive, in either format."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hapweave.agic.archive import Archive
from hapweave.agic.edits import keep_samples
from hapweave.agic.pieces import Piece, decode_heads, decode_pieces
from hapweave.agic.selection import Selection, Span, sections_in, within
from hapweave.agic.variants import Edit, Header, restore_records, some_records
from hapweave.formats.bcf_layout import Records
from hapweave.formats.record_file import Packed, index_path, open_record_file, pack
from hapweave.support.errors import DataError
from hapweave.support.output import staged
from hapweave.support.progress import track

log = logging.getLogger("hapweave")
_BCF_NUMBER = re.compile(rb"^(##(?:contig|FILTER|INFO|FORMAT)=<.*),IDX=\d+>$", re.MULTILINE)


def read_header(archive: Archive) -> Header:
    with archive.decoding("its header"):
        (piece,) = decode_heads(archive)
        return Header.of(archive.name, archive.kind == "bcf", piece)


def piece_checker(archive: Archive) -> Callable[[Piece], object]:
    header = read_header(archive)
    return lambda piece: len(list(restore_records(header, piece)))


def write_variants(
    archive: Archive, path: Path, output_format: str, selection: Selection, threads: int
) -> None:
    if archive.kind == "vcf" and output_format == "bcf":
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", suffix=".partial", dir=path.parent) as folder:
            text = Path(folder) / "records.vcf.gz"
            write_variants(archive, text, "vcf.gz", selection, threads)
            _text_to_bcf(archive, text, path)
        return

    header = read_header(archive)
    names = header.parsed.samples
    span = selection.span(archive, list(dict.fromkeys([*archive.contigs, *header.parsed.contigs])))
    edit = None
    if columns := selection.columns(archive, names):
        names, edit = [names[column] for column in columns], keep_samples(header, columns)
    text, convert = header.text, None
    if header.binary and output_format != "bcf":
        from hapweave.formats.vcf_text import VcfFormatter

        keys = {number: key for key, number in header.parsed.keys.items()}
        convert = VcfFormatter(_numbered(archive, keys), len(names)).format
        text = _BCF_NUMBER.sub(rb"\1>", text)
    text = b"\t".join([text, *(name.encode() for name in names)]) + b"\n"

    def finish(piece: Piece) -> list[Packed]:
        packs = []
        for records in restore_records(header, piece):
            if parts := [_edited(part, edit) if edit else part for part in _in_span(records, span)]:
                packs.append(pack(map(convert, parts) if convert else iter(parts), output_format != "vcf"))
        return packs

    contigs = dict.fromkeys(_numbered(archive, header.parsed.contig_names))
    sections = sections_in(archive, span)
    with open_record_file(path, output_format, lambda _: text, contigs, require_order=False) as file:
        for packs in track(decode_pieces(archive, sections, finish, threads), "Sections", len(sections)):
            for packed in packs:
                file.append(packed)
    if not file.in_order and output_format != "vcf":
        log.warning("The records were not sorted when they were compressed, so the output has no index.")


def _numbered(archive: Archive, names: dict[int, str]) -> list[str]:
    """Names in the order of their BCF numbers, with a stand-in for each number that the header skips."""
    count = max(names, default=-1) + 1
    if count > len(names) + (1 << 20):
        raise DataError(f"{archive.name}: the IDX numbers of its header are far beyond its length.")
    return [names.get(number, f"\t{number}") for number in range(count)]


def _in_span(records: Records, span: Span | None) -> Iterator[Records]:
    edges = np.flatnonzero(np.diff(within(span, records.contig, records.pos), prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2).tolist():
        yield some_records(records, records.contig, start, stop)


def _edited(records: Records, edit: Edit) -> Records:
    parts = [edit(bytes(records.data[start:stop])) for start, stop in pairwise(records.offsets.tolist())]
    return replace(records, data=b"".join(parts), offsets=np.cumsum([0, *map(len, parts)]))


def _text_to_bcf(archive: Archive, text: Path, path: Path) -> None:
    """Convert with htslib, which alone decides what VCF text means in BCF."""
    import pysam

    binary = text.with_name("records.bcf")
    verbosity = pysam.set_verbosity(0)
    try:
        # BCF must declare every contig and key. Reading declares those that the text did not, so go again if any.
        header = None
        for _ in range(2):
            with pysam.VariantFile(str(text)) as source:
                header = header or source.header.copy()
                declared = len(header.records)
                with pysam.VariantFile(str(binary), "wb1", header=header) as target:
                    for record in source:
                        if len(source.header.records) <= declared:
                            target.write(record)
                header = source.header.copy()
            if len(header.records) == declared:
                break
        if index_path(text).exists():
            pysam.tabix_index(str(binary), preset="bcf", csi=True, force=True)
    except (OSError, ValueError) as error:
        raise DataError(
            f"{archive.name} holds VCF text that could not be written as BCF ({error}). Restore it as .vcf.gz."
        ) from None
    finally:
        pysam.set_verbosity(verbosity)
    with staged(path) as partial:
        binary.replace(partial)
        index_path(path).unlink(missing_ok=True)
    if index_path(binary).exists():
        index_path(binary).replace(index_path(path))
