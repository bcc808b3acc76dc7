"""Putting filled calls into the records of a VCF or BCF, and leaving all else in them as it is."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hapweave.agic.variant_output import write_records
from hapweave.agic.variants import Header, VariantInput
from hapweave.formats.bcf_layout import FLOAT, FLOAT_MISSING, Records
from hapweave.formats.bcf_record import MALFORMED, Vector, read_fields, with_fields
from hapweave.formats.output_header import FORMAT_KEYS, provenance_lines
from hapweave.formats.vcf_header import parse_header
from hapweave.genome.calls import ABSENT, CallBlock
from hapweave.support.errors import DataError


def write_refilled(
    source: Path, binary: bool, blocks: Iterable[CallBlock], path: Path, output_format: str, threads: int
) -> None:
    """`blocks` are all the records of `source`, in order, and have a confidence where a call was filled."""
    original = VariantInput(source, binary)
    header = _with_confidence(source, original.header)
    records = (
        data[start:stop]
        for data, bounds in original.batches()
        for start, stop in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)
    )

    def refill(block: CallBlock, old: list[bytes]) -> list[Records]:
        edit = partial(_refill_binary, header.parsed.keys) if binary else _refill_text
        sites = block.sites
        try:
            new = [
                edit(record, samples, alleles[samples], phased[samples], confidence[samples])
                if len(samples := np.flatnonzero(~np.isnan(confidence)))
                else record
                for record, alleles, phased, confidence in zip(
                    old, block.alleles, block.phased, _confidence(block), strict=True
                )
            ]
        except MALFORMED:
            place = f"{sites.contig}:{sites.pos[0]}-{sites.pos[-1]}"
            raise DataError(f"{source}: a record in {place} is malformed. Make the file again.") from None
        length = np.maximum(list(map(len, sites.ref)), sites.end - sites.pos + 1)
        return [Records(sites.contig, b"".join(new), np.cumsum([0, *map(len, new)]), sites.pos, length)]

    makers: Iterator[Callable[[], list[Records]]] = (
        partial(refill, block, list(islice(records, len(block.sites)))) for block in blocks
    )
    write_records(source, header, header.parsed.samples, makers, path, output_format, threads)


def _confidence(block: CallBlock) -> NDArray[np.float32]:
    assert block.confidence is not None
    return block.confidence


def _with_confidence(source: Path, header: Header) -> Header:
    lines = [re.sub(r"[\r\n\0]", " ", line) for line in provenance_lines()]
    if "CONF" not in header.parsed.fields:
        number, kind, about = FORMAT_KEYS["CONF"]
        place = header.parsed.keys.get("CONF", max(header.parsed.keys.values()) + 1)
        index = f",IDX={place}" if header.binary else ""
        lines.insert(0, f'##FORMAT=<ID=CONF,Number={number},Type={kind},Description="{about}"{index}>')
    elif not any(line.startswith("##FORMAT=<ID=CONF,Number=1,Type=Float") for line in header.parsed.meta):
        raise DataError(
            f"{source} has a FORMAT/CONF of its own, and that is where the confidence of a filled call goes. "
            "Rename it with `bcftools annotate --rename-annots`."
        )
    meta, newline, columns = header.text.rpartition(b"\n")
    text = meta + newline + "\n".join([*lines, ""]).encode(errors="surrogateescape") + columns
    parsed = parse_header(source, text)
    return Header(header.binary, text, replace(parsed, samples=header.parsed.samples))


def _refill_text(
    line: bytes, samples: NDArray, alleles: NDArray, phased: NDArray, confidence: NDArray
) -> bytes:
    cells = line[:-1].split(b"\t")
    keys = cells[8].split(b":")
    if b"CONF" not in keys:
        keys.append(b"CONF")
        cells[8] = b":".join(keys)
    genotype, own = keys.index(b"GT"), keys.index(b"CONF")
    calls = zip(samples.tolist(), alleles.tolist(), phased.tolist(), confidence.tolist(), strict=True)
    for sample, (first, second), is_phased, chance in calls:
        values = cells[9 + sample].split(b":")
        values += [b"."] * (max(genotype, own) + 1 - len(values))
        separator = b"|" if is_phased else b"/"
        values[genotype] = b"%d" % first if second == ABSENT else b"%d%b%d" % (first, separator, second)
        values[own] = b"%g" % round(chance, 3)
        cells[9 + sample] = b":".join(values)
    return b"\t".join(cells) + b"\n"


def _refill_binary(
    keys: dict[str, int],
    record: bytes,
    samples: NDArray,
    alleles: NDArray,
    phased: NDArray,
    confidence: NDArray,
) -> bytes:
    fields, count = read_fields(record)
    genotypes = fields[keys["GT"]]
    old = genotypes.values().reshape(count, -1)
    calls = np.full(
        (count, max(old.shape[1], 1 + (alleles[:, 1] != ABSENT).any())),
        np.iinfo(old.dtype).min + 1,
        old.dtype,
    )
    calls[:, : old.shape[1]] = old
    new = (alleles.astype(np.int32) + 1) << 1
    new[:, 1] = np.where(alleles[:, 1] == ABSENT, np.iinfo(old.dtype).min + 1, new[:, 1] | phased)
    calls[samples, :2] = new[:, : calls.shape[1]]
    fields[keys["GT"]] = Vector(genotypes.kind, calls.shape[1], calls.tobytes())

    chances = np.full(count, FLOAT_MISSING, "<u4")
    if (earlier := fields.get(keys["CONF"])) and len(earlier.data) == chances.nbytes:
        chances[:] = np.frombuffer(earlier.data, "<u4")
    chances[samples] = np.round(confidence, 3).view(np.uint32)
    fields[keys["CONF"]] = Vector(FLOAT, 1, chances.tobytes())
    return with_fields(record, fields, count)
