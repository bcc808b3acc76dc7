"""One BAM or CRAM file: its samples, its contigs and the records of a stretch."""

import os
import re
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hapweave.formats import bgzf
from hapweave.formats.index_lookup import Index, read_index
from hapweave.support.errors import DataError, UsageError

LONGEST_READ = 20_000  # a read that starts further before a stretch may be missed
_CHUNK_BYTES = 1 << 18
_CRAM_END_MARKERS = (bytes.fromhex("0001000606010001000100ee63014b"), bytes.fromhex("0001000606010001000100"))


@contextmanager
def _htslib(path: Path, advice: str) -> Iterator[Any]:
    """pysam, silent, with its failures as one message."""
    import pysam

    pysam.set_verbosity(0)
    # Otherwise htslib would look references up by checksum.
    os.environ["REF_PATH"] = os.environ["REF_CACHE"] = os.devnull
    try:
        yield pysam
    except (OSError, ValueError, NotImplementedError) as error:
        raise DataError(f"{path} cannot be read ({error}). {advice}.") from None


class AlignmentFile:
    def __init__(self, path: Path, is_cram: bool, fasta: Path | None) -> None:
        self.path, self._is_cram, self._fasta = path, is_cram, fasta
        if not is_cram:
            bgzf.require_end_marker(path)
        elif fasta is None:
            raise UsageError(
                f"{path} is CRAM, which needs the FASTA that it was aligned to. Give it as --reference."
            )
        elif not _tail(path).endswith(_CRAM_END_MARKERS):
            raise DataError(
                f"{path} is cut short (truncated): it lacks CRAM's end marker. Copy the file again."
            )
        self.index_path = self._find_index()
        text, self.contigs = self._cram_header() if is_cram else _bam_header(path)[:2]
        default = re.sub(r"\s", "_", path.stem)
        groups = [
            dict(re.findall(r"\t(ID|SM):([^\t]+)", line)) for line in text.splitlines() if line[:3] == "@RG"
        ]
        names = [group["SM"] for group in groups if "SM" in group]
        self.samples = list(dict.fromkeys(names)) or [default]
        self.sample_of_group = {
            group["ID"].encode(): self.samples.index(group["SM"]) for group in groups if len(group) == 2
        }
        self._index: tuple[str, Index] | None = None  # of one contig at a time, as files may be thousands

    def _find_index(self) -> Path:
        endings = [".crai"] if self._is_cram else [".bai", ".csi"]
        for path in (self.path, self.path.resolve()):
            for ending in endings:
                for name in (Path(f"{path}{ending}"), path.with_suffix(ending)):
                    if name.is_file():
                        return name
        raise DataError(f"{self.path} has no index ({endings[0]}) beside it. Make one with `samtools index`.")

    def _open_cram(self, pysam: Any) -> Any:
        assert self._fasta
        names = {"reference_filename": self._fasta, "index_filename": self.index_path}
        return pysam.AlignmentFile(
            str(self.path.absolute()), "rc", **{key: str(path.absolute()) for key, path in names.items()}
        )

    def _cram_header(self) -> tuple[str, dict[str, int]]:
        assert self._fasta
        advice = "Give a plain or bgzip FASTA, indexed with `samtools faidx`"
        with _htslib(self._fasta, advice) as pysam, pysam.FastaFile(str(self._fasta.absolute())) as fasta:
            self._fasta_contigs = set(fasta.references)
        with _htslib(self.path, "Copy the file and its index again") as pysam, self._open_cram(pysam) as file:
            return str(file.header), dict(zip(file.references, file.lengths, strict=True))

    def records(self, contig: str, start: int, end: int) -> Iterator[bytes]:
        """BAM records of `contig` in order, from those that reach `start` until at least `end`."""
        if self._is_cram:
            yield from self._cram_records(contig, start, end)
            return
        cached = self._index
        if cached is None or cached[0] != contig:
            cached = self._index = contig, self._read_index(contig)
        if contig in cached[1].landmarks:
            mark = cached[1].start_of(contig, start - LONGEST_READ)
            found = self._place_at(mark.offset)
            if found is None or found[0] != list(self.contigs).index(contig) or found[1] > mark.last_pos:
                raise self._stale()
            yield from bgzf.read_chunks(self.path, mark.offset, size=_CHUNK_BYTES)

    def _read_index(self, contig: str) -> Index:
        try:
            index = read_index(self.index_path, dict(enumerate(self.contigs)), only=contig)
        except ValueError:
            raise self._stale() from None
        after = self._place_at(index.end) if index.end else None
        if index.end >> 16 >= self.path.stat().st_size or (after and after[0] != -1):
            raise self._stale()  # only unplaced reads may follow those of the index
        return index

    def _place_at(self, offset: int) -> tuple[int, int] | None:
        head = b""
        try:
            for chunk in bgzf.read_chunks(self.path, offset, size=1):
                if len(head := head + chunk) >= 12:
                    return struct.unpack_from("<ii", head, 4)
        except DataError:
            raise self._stale() from None
        return None

    def _stale(self) -> DataError:
        return DataError(
            f"{self.index_path} does not fit {self.path}: one is damaged, or the index is of another file. "
            "Run `samtools index` again."
        )

    def _cram_records(self, contig: str, start: int, end: int) -> Iterator[bytes]:
        if contig not in self._fasta_contigs:
            raise DataError(f"{self._fasta} lacks {contig}. Give the FASTA that {self.path} was aligned to.")
        advice = f"It is damaged, or was aligned to another FASTA than {self._fasta}"
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "reads.bam")
            with (
                _htslib(self.path, advice) as pysam,
                self._open_cram(pysam) as cram,
                pysam.AlignmentFile(str(copy), "wbu", template=cram) as bam,
            ):
                for read in cram.fetch(contig, max(start - 1, 0), end):
                    bam.write(read)
            skip = _bam_header(copy)[2]
            for chunk in bgzf.read_chunks(copy, size=_CHUNK_BYTES):
                yield chunk[skip:]
                skip = max(0, skip - len(chunk))


def _tail(path: Path) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(0, path.stat().st_size - 64))
        return file.read()


def _bam_header(path: Path) -> tuple[str, dict[str, int], int]:
    """The text, the contigs' lengths and the size of it all."""
    chunks, data, at = bgzf.read_chunks(path, size=1 << 16), bytearray(), 4

    def take(size: int) -> bytearray:
        nonlocal at
        at += size
        while len(data) < at:
            chunk = next(chunks, None)
            if chunk is None:
                raise DataError(f"{path} is cut short (truncated) inside its header. Copy the file again.")
            data.extend(chunk)
        return data[at - size : at]

    def number() -> int:
        return int.from_bytes(take(4), "little")

    text = take(number()).decode(errors="replace")
    contigs = {take(number())[:-1].decode(errors="replace"): number() for _ in range(number())}
    return text, contigs, at
