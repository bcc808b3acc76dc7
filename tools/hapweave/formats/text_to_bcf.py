"""Turning a VCF into an indexed BCF with htslib, which alone decides what VCF text means in BCF."""

import logging
from collections import deque
from pathlib import Path

from hapweave.formats import bgzf_blocks
from hapweave.formats.bgzf import read_chunks
from hapweave.formats.record_file import index_path
from hapweave.formats.vcf_reader import read_vcf_header
from hapweave.support.errors import DataError
from hapweave.support.output import staged

log = logging.getLogger("hapweave")


def text_to_bcf(name: Path, text: Path, path: Path) -> None:
    """`text` lies in a scratch folder on the file system of `path`. `name` is what messages call it."""
    import pysam

    binary = text.with_name("records.bcf")
    verbosity = pysam.set_verbosity(0)

    def convert(lines: Path) -> None:
        with (
            pysam.VariantFile(str(lines)) as source,
            pysam.VariantFile(str(binary), "wb1", header=source.header) as target,
        ):
            for record in source:
                target.write(record)

    try:
        try:
            convert(text)
        except OSError:
            # BCF must declare every contig and key, and reading declares those that the text did not.
            with pysam.VariantFile(str(text)) as source:
                deque(source, maxlen=0)
                convert(_with_header(text, str(source.header).encode()))
        if index_path(text).exists():
            try:
                pysam.tabix_index(str(binary), preset="bcf", csi=True, force=True)  # type: ignore[arg-type]
            except OSError:
                log.warning("The positions of %s cannot be indexed, so the output has no index.", name)
    except (OSError, ValueError) as error:
        raise DataError(f"{name} holds VCF text that BCF cannot hold ({error}). Write .vcf.gz.") from None
    finally:
        pysam.set_verbosity(verbosity)
    with staged(path) as partial:
        binary.replace(partial)
        index_path(path).unlink(missing_ok=True)
    if index_path(binary).exists():
        index_path(binary).replace(index_path(path))


def _with_header(text: Path, header: bytes) -> Path:
    """A copy of a VCF under another header."""
    skip, copy = read_vcf_header(text)[1], text.with_name("declared.vcf.gz")
    with copy.open("wb") as file:
        file.writelines(bgzf_blocks.compress(header))
        for chunk in read_chunks(text):
            file.writelines(bgzf_blocks.compress(chunk[skip:]))
            skip = max(0, skip - len(chunk))
        file.write(bgzf_blocks.END_MARKER)
    return copy
