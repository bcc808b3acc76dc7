"""A text chunk as uncompressed BCF, by htslib, so that records are only ever changed in one form."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hapweave.formats import bgzf
from hapweave.formats.merge.plan import Chunk
from hapweave.support.errors import DataError


@contextmanager
def copy_as_bcf(chunk: Chunk, contigs: list[str], tmp_dir: Path | None) -> Iterator[Path]:
    """`contigs` include those of its records."""
    with TemporaryDirectory(dir=tmp_dir, prefix="hapweave-") as folder:
        source, copy = chunk.path, Path(folder, "chunk.bcf")
        with source.open("rb") as file:
            gzipped = file.read(2) == bgzf.GZIP_MAGIC
        if gzipped and not bgzf.is_bgzf(source):  # pysam does not read plain gzip
            with (source := Path(folder, "chunk.vcf")).open("wb") as text:
                text.writelines(bgzf.read_chunks(chunk.path))
        _convert(chunk, source, copy, contigs)
        yield copy


def _convert(chunk: Chunk, source: Path, copy: Path, contigs: list[str]) -> None:
    import pysam

    verbosity, record = pysam.set_verbosity(0), None
    try:
        with source.open("rb") as file, pysam.VariantFile(file) as records:
            for contig in contigs:
                if contig not in records.header.contigs:
                    records.header.contigs.add(contig)
            with pysam.VariantFile(str(copy), "wb0", header=records.header) as output:
                for record in records:
                    output.write(record)
    except (OSError, ValueError):
        place = "its start" if record is None else f"{record.contig}:{record.pos}"
        keys = [] if record is None else [*record.filter, *record.info, *record.format]
        if undefined := [key for key in keys if key not in chunk.header.keys]:
            raise DataError(
                f"{chunk.path}: the record at {place} has the key {undefined[0]}, which the header does not "
                "define. Add its line to the header."
            ) from None
        raise DataError(
            f"{chunk.path} could not be turned into BCF past {place}: it is cut short, corrupt or malformed "
            f"there, or {copy.parent.parent} is full. Make the file again, or give another --tmp-dir."
        ) from None
    finally:
        pysam.set_verbosity(verbosity)
