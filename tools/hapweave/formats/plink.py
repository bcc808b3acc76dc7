"""PLINK 1 (.bed, .bim, .fam) and PLINK 2 (.pgen, .pvar, .psam) file sets."""

import logging
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapweave.formats.plink_layout import BED_MAGIC, ENDINGS, MAGIC
from hapweave.formats.source import Calls, ListedFile, Request, Rows, calls_only, uncalled
from hapweave.formats.text import read_lines, whole_number
from hapweave.formats.variant_file import MOST_INT8_ALLELES
from hapweave.formats.vcf_header import FIXED_COLUMNS, parse_header
from hapweave.genome.calls import MISSING, CallBlock
from hapweave.genome.sites import Sites
from hapweave.support.errors import DataError

log = logging.getLogger("hapweave")

_SETS = tuple(ENDINGS.values())
_SEXES = {"1": 1, "M": 1, "m": 1, "2": 2, "F": 2, "f": 2}
# A .bed holds four calls a byte, lowest bits first: two A1 (ALT), missing, one of each, two A2 (REF).
_BED_CALLS = np.array([(1, 1), (MISSING, MISSING), (0, 1), (0, 0)], np.int8)
_BED_BYTES = (
    _BED_CALLS[(np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3].reshape(256, 8).view(np.uint64)[:, 0]
)


class FileSet(NamedTuple):
    calls: Path
    variants: Path
    samples: Path


def find_file_set(path: Path) -> FileSet | None:
    """The set that `path` is the prefix of, or one file of, if its calls are there."""
    prefixes = [str(path)] if not path.is_file() else []
    for name in (str(path), str(path.resolve())):
        name = name.removesuffix(".zst")
        prefixes += [name.removesuffix(end) for ends in _SETS for end in ends if name.endswith(end)]
    for prefix in prefixes:
        for endings in sorted(_SETS, key=lambda ends: not any(end in path.suffixes[-2:] for end in ends)):
            calls, variants, samples = (Path(prefix + ending) for ending in endings)
            if calls.is_file() and _head(calls).startswith(MAGIC):
                spares = [variants, Path(f"{variants}.zst"), Path(f"{prefix}.bim")]
                variants = next((spare for spare in spares if spare.is_file()), variants)
                samples = (
                    samples
                    if samples.is_file() or not Path(f"{prefix}.fam").is_file()
                    else Path(f"{prefix}.fam")
                )
                if not path.is_file() or any(
                    p.is_file() and p.samefile(path) for p in (calls, variants, samples)
                ):
                    return FileSet(calls, variants, samples)
    return None


def _head(path: Path) -> bytes:
    with open(path, "rb") as file:
        return file.read(3)


def _read_columns(path: Path, implied: dict[int, list[str]]) -> tuple[dict[str, Any], list[str]]:
    """Columns by name, from a #header line or else by their number, and the ## lines."""
    lines = read_lines(path)
    meta = [line for line in lines if line.startswith("##")]
    rows = [line for line in lines if line.strip() and not line.startswith("##")]
    names = rows.pop(0)[1:].split() if rows and rows[0].startswith("#") else []
    names = names or implied.get(len(rows[0].split()) if rows else 6, implied[6])
    cells = "\n".join(rows).split()
    if len(cells) != len(rows) * len(names):
        # A field, such as INFO, may hold spaces if tabs part the columns.
        cells = []
        for row in rows:
            found = row.split("\t") if row.count("\t") == len(names) - 1 else row.split()
            if len(found) != len(names):
                raise DataError(
                    f"{path}, line {lines.index(row) + 1:,} has {len(found)} columns in place of "
                    f"{len(names)} ({' '.join(names)}). Repair the line; names may not hold spaces."
                )
            cells += found
    return {name: cells[nth :: len(names)] for nth, name in enumerate(names)}, meta


def _require(path: Path, columns: dict[str, Any], names: list[str]) -> None:
    for name in names:
        if name not in columns:
            raise DataError(f"{path} has no {name} column. Write the file again with plink2.")


def read_samples(path: Path) -> tuple[list[str], NDArray[np.int8]]:
    """Names and sexes. A name is the IID, or FID_IID where IIDs repeat."""
    fam = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO"]
    columns, _ = _read_columns(path, {5: fam[:5], 6: fam})
    _require(path, columns, ["IID"])
    names = columns["IID"]
    if "FID" in columns and names and Counter(names).most_common(1)[0][1] > 1:
        log.info("%s: individual IDs repeat, so samples are named FID_IID", path)
        names = [f"{family}_{name}" for family, name in zip(columns["FID"], names, strict=True)]
    return names, np.array([_SEXES.get(code, 0) for code in columns.get("SEX", [""] * len(names))], np.int8)


class PlinkFile(ListedFile):
    def __init__(self, files: FileSet) -> None:
        for path in files:
            if not path.is_file():
                raise DataError(f"{path} is missing. {files.calls} needs its two companions beside it.")
        names, sex = read_samples(files.samples)
        super().__init__(files.calls, "plink", names)
        self.paths, self.sex = list(files), sex
        self._read_variants(files.variants)
        self._is_bed = _head(files.calls) == BED_MAGIC
        self._row_bytes = (len(names) + 3) // 4
        expected = len(BED_MAGIC) + self._row_bytes * len(self._pos)
        if _head(files.calls) == MAGIC + b"\0":
            raise DataError(
                f"{self.path} is in the old sample-major order. Rewrite it with `plink --make-bed`."
            )
        if self._is_bed and self.path.stat().st_size != expected:
            raise DataError(
                f"{self.path} has {self.path.stat().st_size:,} bytes, but the {len(names):,} samples of "
                f"{files.samples.name} and the {len(self._pos):,} variants of {files.variants.name} need "
                f"{expected:,}. It is cut short, or the three files do not belong together."
            )
        self._pgen: Any = None if self._is_bed else self._open_pgen()

    def _read_variants(self, path: Path) -> None:
        bim = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
        columns, meta = _read_columns(path, {5: bim[:2] + bim[3:], 6: bim})
        _require(path, columns, ["CHROM", "POS", "ID", "REF", "ALT"])
        pos = [0 if text.startswith("-") else whole_number(text) for text in columns["POS"]]
        if None in pos:
            row = pos.index(None)
            raise DataError(
                f"{path}: variant {row + 1:,} has the position {columns['POS'][row]!r}. Repair the line."
            )
        self._ids, self._ref, self._alt = (np.array(columns[name], object) for name in ("ID", "REF", "ALT"))
        self._alt[self._alt == "0"] = "."
        self._ref[(self._ref == "0") | (self._ref == ".")] = "N"
        self._info = columns.get("INFO", [])
        self._allele_counts = np.array([alt.count(",") + 2 for alt in self._alt], np.int64)
        header = parse_header(path, "\n".join([*meta, "\t".join(FIXED_COLUMNS)]).encode())
        self.contigs = header.contigs
        self._list_sites(columns["CHROM"], np.array(pos, np.int64))

    def _open_pgen(self) -> Any:
        import pgenlib

        offsets = np.concatenate([[0], np.cumsum(self._allele_counts)]).astype(np.uintp)
        try:
            return pgenlib.PgenReader(
                os.fsencode(self.path),
                raw_sample_ct=len(self.samples),
                variant_ct=len(self._pos),
                allele_idx_offsets=offsets if self._allele_counts.max(initial=0) > 2 else None,
            )
        except RuntimeError as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> DataError:
        cause = str(error).strip().rstrip(".")
        return DataError(
            f"{self.path} is damaged or does not belong to its .pvar and .psam ({cause}). Make it again."
        )

    def _read(self, contig: str, rows: Rows, request: Request) -> CallBlock:
        alt = self._alt[rows]
        end = np.zeros(len(rows), np.int64)
        for nth in [nth for nth, text in enumerate(alt) if "<" in text] if self._info else []:
            found = re.search(r"(?:^|;)END=(\d{1,18})", self._info[rows[nth]])
            end[nth] = int(found[1]) if found else 0
        sites = Sites(contig, self._pos[rows], self._ref[rows], alt, self._ids[rows], end)
        if "GT" not in request.fields:
            return calls_only(sites, uncalled(len(rows), len(self.samples)), request)
        alleles, phased = self._bed_calls(rows) if self._is_bed else self._pgen_calls(rows)
        for nth in np.flatnonzero(alt == ".").tolist():
            alleles[nth][alleles[nth] > 0] = MISSING  # PLINK's allele 0 is no allele
        return calls_only(sites, (alleles, phased), request)

    def _bed_calls(self, rows: Rows) -> Calls:
        packed = np.empty((len(rows), self._row_bytes), np.uint8)
        starts = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist()]
        with open(self.path, "rb") as file:
            for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
                file.seek(len(BED_MAGIC) + int(rows[start]) * self._row_bytes)
                file.readinto(packed[start:stop].data)
        alleles = _BED_BYTES.take(packed).view(np.int8).reshape(len(rows), -1, 2)[:, : len(self.samples)]
        return np.ascontiguousarray(alleles), np.zeros(alleles.shape[:2], bool)

    def _pgen_calls(self, rows: Rows) -> Calls:
        alleles = np.empty((len(rows), 2 * len(self.samples)), np.int32)
        phased = np.empty((len(rows), len(self.samples)), np.uint8)
        try:
            self._pgen.read_alleles_and_phasepresent_list(rows.astype(np.uint32), alleles, phased)
        except RuntimeError as error:
            raise self._damaged(error) from None
        dtype = np.int8 if self._allele_counts[rows].max() <= MOST_INT8_ALLELES else np.int16
        calls: NDArray = np.maximum(alleles, MISSING).astype(dtype).reshape(len(rows), -1, 2)
        return calls, phased.view(bool) & self._pgen.hardcall_phase_present()
