"""The header that VCF and BCF share."""

import re
from dataclasses import dataclass
from pathlib import Path

from hapweave.support.errors import DataError

FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
_DECLARATION = re.compile(r"##(contig|FILTER|INFO|FORMAT)=<(.*)>\s*$")
_ATTRIBUTE = re.compile(r'\s*([^=,\s]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^,]*)')


@dataclass(frozen=True)
class VcfHeader:
    meta: list[str]  # the ## lines, without BCF's IDX
    samples: list[str]
    contigs: dict[str, int | None]
    contig_names: dict[int, str]  # by BCF number
    keys: dict[str, int]  # the BCF number of each FILTER, INFO and FORMAT key
    info_types: dict[str, str]
    fields: set[str]


def parse_header(path: Path, text: bytes) -> VcfHeader:
    """Parse everything up to and including the #CHROM line."""
    *lines, columns = text.rstrip(b"\0\r\n").split(b"\n")
    header = VcfHeader([], _samples(path, columns), {}, {}, {"PASS": 0}, {}, set())
    next_key = 1
    for raw in lines:
        line = raw.decode(errors="replace").rstrip("\r")
        declaration = _DECLARATION.match(line)
        if line.startswith("##"):
            header.meta.append(re.sub(r",IDX=\d+>$", ">", line) if declaration else line)
        attributes = dict(_ATTRIBUTE.findall(declaration[2])) if declaration else {}
        if not declaration or "ID" not in attributes:
            continue
        name, number = attributes["ID"].strip(), _whole(attributes.get("IDX", ""))
        if declaration[1] == "contig":
            if name not in header.contigs:
                header.contig_names[len(header.contigs) if number is None else number] = name
                header.contigs[name] = _whole(attributes.get("length", "")) or None
            continue
        next_key = max(next_key, header.keys.setdefault(name, next_key if number is None else number) + 1)
        if declaration[1] == "INFO":
            header.info_types.setdefault(name, attributes.get("Type", "String"))
        elif declaration[1] == "FORMAT":
            header.fields.add(name)
    return header


def _whole(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 19 else None


def _samples(path: Path, line: bytes) -> list[str]:
    try:
        columns = line.decode().rstrip("\t").split("\t")
    except UnicodeDecodeError:
        raise DataError(f"{path}: the sample names are not UTF-8 text. Convert the file to UTF-8.") from None
    if columns[:8] != FIXED_COLUMNS or columns[8:9] not in ([], ["FORMAT"]):
        raise DataError(
            f"{path}: the header must end with the tab-separated line {' '.join(FIXED_COLUMNS)} FORMAT and "
            f"the sample names, but it ends with {' '.join(columns[:9])[:80]!r}. Repair the header."
        )
    if "" in columns:
        raise DataError(
            f"{path}: column {columns.index('') + 1} of the #CHROM line is empty. Name the sample."
        )
    return columns[9:]
