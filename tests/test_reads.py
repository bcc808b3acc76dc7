"""Likelihoods from BAM and CRAM."""

import subprocess
from pathlib import Path

import numpy as np
import pysam
import pytest

from hapweave.formats.reader import open_genotypes
from hapweave.formats.reads import is_reads, open_reads
from hapweave.genome.sites import Sites
from hapweave.support.errors import DataError, UsageError

DATA = Path(__file__).parents[2] / "shared/data"
SITES = Sites.of("1", [105, 105, 110, 900], ["A", "A", "AT", "A"], ["G", "C", "A", "G"])


def read(name="r", flag=0, pos=101, cigar="10M", bases="AAAAGAAAAA", quality=30, mapping=60, group="g0"):
    fields = [name, flag, "chr1", pos, mapping, cigar, "*", 0, 0, bases, chr(33 + quality) * len(bases)]
    return "\t".join(map(str, [*fields, f"RG:Z:{group}"]))


def write_bam(path, reads, samples=("s",), index=()):
    groups = "".join(f"@RG\tID:g{n}\tSM:{name}\n" for n, name in enumerate(samples))
    header = pysam.AlignmentHeader.from_text(f"@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:chr1\tLN:1000\n{groups}")
    with pysam.AlignmentFile(str(path), "wb", header=header) as bam:
        for line in reads:
            bam.write(pysam.AlignedSegment.fromstring(line, header))
    pysam.index(*index, str(path))
    return path


def phred(*bases):
    """The textbook likelihoods of A/A, A/G and G/G for (base, quality) pairs."""
    logs = np.zeros(3)
    for base, quality in bases:
        error = 10 ** (-quality / 10)
        ref, alt = (1 - error if base == allele else error / 3 for allele in "AG")
        logs += np.log10([ref, (ref + alt) / 2, alt])
    return 10 * (logs.max() - logs)


@pytest.mark.parametrize(
    ("reads", "bases"),
    [
        ([read(), read("q", bases="A" * 10, quality=20)], [("G", 30), ("A", 20)]),
        ([read(mapping=15)], [("G", 15)]),
        (
            [read(), read(flag=1024), read(flag=256), read(flag=1), read(mapping=3), read(quality=5)],
            [("G", 30)],
        ),
        ([read(cigar="2S1M2I1D4M", bases="TTATTAAGA")], [("G", 30)]),
        ([read(), read("q", cigar="3M4D7M")], [("G", 30)]),
        ([read(flag=67), read(flag=131, quality=35)], [("G", 35)]),
        ([read(flag=67), read(flag=131, bases="A" * 10, quality=18)], [("G", 12)]),
        ([read(flag=67), read("q", flag=131)], [("G", 30), ("G", 30)]),
    ],
)
def test_which_bases_count(tmp_path, reads, bases):
    likelihoods = open_reads(write_bam(tmp_path / "a.bam", reads)).likelihoods(SITES)[:, 0]
    np.testing.assert_allclose(likelihoods[0], phred(*bases), atol=1e-3)
    assert np.isnan(likelihoods[2:]).all()


def test_samples_by_read_group_through_a_list(tmp_path):
    write_bam(tmp_path / "a.bam", [read(group="g1"), read(bases="A" * 10)], ["x", "y"])
    write_bam(tmp_path / "none.bam", [], ["z"])
    write_bam(tmp_path / "plain.bam", [read()], [], index=["-c"])
    (tmp_path / "list").write_text("a.bam\r\n\nnone.bam\nplain.bam\n")
    assert is_reads(tmp_path / "list")
    source = open_reads(tmp_path / "list", threads=2)
    assert source.samples == ["x", "y", "z", "plain"]
    expected = [phred(("A", 30)), phred(("G", 30)), [np.nan] * 3, phred(("G", 30))]
    np.testing.assert_allclose(source.likelihoods(SITES)[0], expected, atol=1e-3)


def test_cram_needs_its_own_local_fasta(tmp_path):
    bam, cram = write_bam(tmp_path / "a.bam", [read()]), tmp_path / "a.cram"
    for name, text in [
        ("right", ">chr1\n" + "A" * 1000),
        ("changed", ">chr1\n" + "C" * 1000),
        ("other", ">z\nA"),
    ]:
        (tmp_path / name).write_text(text + "\n")
    subprocess.run(["samtools", "view", "-C", "-T", tmp_path / "right", "-o", cram, bam], check=True)
    pysam.index(str(cram))
    np.testing.assert_equal(
        open_reads(cram, fasta=tmp_path / "right").likelihoods(SITES), open_reads(bam).likelihoods(SITES)
    )
    with pytest.raises(UsageError, match="--reference"):
        open_reads(cram)
    for name in ("changed", "other"):
        with pytest.raises(DataError, match="FASTA"):
            open_reads(cram, fasta=tmp_path / name).likelihoods(SITES)


def test_unfit_files_are_named(tmp_path):
    first, second = write_bam(tmp_path / "a.bam", [read()]), write_bam(tmp_path / "b.bam", [read()] * 900)
    with pytest.raises(DataError, match="'s' is named twice"):
        open_reads([first, second])
    Path(f"{first}.bai").replace(f"{second}.bai")
    with pytest.raises(DataError, match="no index"):
        open_reads(first)
    with pytest.raises(DataError, match="does not fit"):
        open_reads(second).likelihoods(SITES)
    second.write_bytes(second.read_bytes()[:-28])
    with pytest.raises(DataError, match="cut short"):
        open_reads(second)


def test_another_build_by_length_and_by_alleles(tmp_path):
    source = open_reads(write_bam(tmp_path / "a.bam", [read(bases="T" * 10), read()] * 40))
    source.check_contig("1", 1000)
    with pytest.raises(DataError, match="another genome build"):
        source.check_contig("1", 2000)
    source.likelihoods(SITES)
    with pytest.raises(DataError, match="40 of its 80 bases"):
        source.check_alleles()


@pytest.mark.skipif(not DATA.exists(), reason="needs ../shared")
def test_real_reads_give_the_best_genotype_of_mpileup(tmp_path):
    folder = DATA / "lowcov-na12878"
    bam, theirs = folder / "NA12878.1x.bam", {}
    command = ["bcftools", "mpileup", "-I", "-f", folder / "region.fa.gz", "-Ou", "-o", tmp_path / "pl", bam]
    subprocess.run(command, check=True, capture_output=True)
    panel = [block.sites for block in open_genotypes(DATA / "1kg30x-chr21-22/panel.bcf").blocks(fields=())]
    snps = [
        sites[np.array([len(a + b) == 2 for a, b in zip(sites.ref, sites.alt, strict=True)])]
        for sites in panel
    ]
    places = {(sites.contig, pos) for sites in snps for pos in sites.pos.tolist()}
    for block in open_genotypes(tmp_path / "pl").blocks(fields=["PL"], wanted=lambda *place: place in places):
        for pos, alt, values in zip(block.sites.pos, block.sites.alt, block.likelihoods[:, 0], strict=True):
            theirs[block.sites.contig, pos, alt] = values
    source, agree = open_reads(bam), []
    for sites in snps:
        for pos, alt, ours in zip(sites.pos, sites.alt, source.likelihoods(sites)[:, 0], strict=True):
            values = theirs.get((sites.contig, pos, alt), theirs.get((sites.contig, pos, "<*>")))
            if values is not None and values.max() > 0:
                agree.append(not np.isnan(ours[0]) and values[ours.argmin()] == values.min())
    source.check_alleles()
    assert len(agree) > 5000
    assert np.mean(agree) >= 0.99
