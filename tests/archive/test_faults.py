"""Damage is named, never decoded, and leaves no output."""

import gzip
import json
import struct
import zlib

import numpy as np
import pytest

from hapweave.agic.archive import Archive
from hapweave.agic.packing import get_numbers, join_parts, put_numbers, split_parts
from hapweave.agic.restore import check
from hapweave.support.errors import DataError

VCF = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n" + "".join(
    f"1\t{7 * row}\trs{row**3}\tA\tC\t.\t.\tDP={row}\tGT:GQ\t0|{row % 2}:9\t1|0:{row}\n"
    for row in range(1, 20)
)


@pytest.fixture
def archive(tmp_path, pack):
    (tmp_path / "in.vcf").write_text(VCF)
    return pack(tmp_path / "in.vcf")


def forge(path, change):
    """Change the sections or the index, and make their checksums right again."""
    archive, data = Archive(path), path.read_bytes()
    sections = [archive.read(number) for number in range(len(archive.entries))]
    index = json.loads(zlib.decompress(data[10 + sum(map(len, sections)) : -12]))
    change(sections, index)
    for entry, section in zip(index[4], sections, strict=True):
        entry[:2] = len(section), zlib.crc32(section)
    packed = zlib.compress(json.dumps(index).encode())
    path.write_bytes(
        b"".join(
            [data[:10], *sections, packed, struct.pack("<II", len(packed), zlib.crc32(packed)), data[-4:]]
        )
    )


def test_every_changed_byte_and_every_cut_is_found(archive):
    sound = archive.read_bytes()
    for at in range(len(sound)):
        for damaged in (
            sound[:at],
            sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :],
            sound[:at] + b"x" + sound[at:],
        ):
            archive.write_bytes(damaged)
            with pytest.raises(DataError, match=r"calls\.agic.*damaged"):
                check(Archive(archive))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-30], "cut short"),
        (lambda data: data[:8] + b"\2" + data[9:], "format version 2, which is newer"),
        (lambda data: data[:250] + b"!!" + data[252:], "(1:7-133) fails its checksum"),
        (lambda data: VCF.encode(), "not an AGIC archive"),
    ],
)
def test_damage_is_named_and_nothing_is_written(damage, message, archive, tmp_path, cli):
    archive.write_bytes(damage(archive.read_bytes()))
    for options in (["--output", tmp_path / "out.vcf.gz", "--threads", 2], ["--check"], ["--info"]):
        assert message in cli("agic-decompress", "--input", archive, *options, status=1).output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["calls.agic", "in.vcf"]


@pytest.mark.parametrize("number", range(6))
def test_declared_sizes_are_checked(number, archive):
    def enlarge(sections, _index):
        numbers, *rest = split_parts(sections[1])
        sizes = get_numbers(numbers)[0]
        sizes[number] = 2**30 + 1
        sections[1] = join_parts([put_numbers(sizes), *rest])

    forge(archive, enlarge)
    with pytest.raises(DataError, match=r"section 1 .* is corrupt"):
        check(Archive(archive))


def test_forged_sections_never_give_wrong_calls(archive, tmp_path, cli):
    sound, rng, refused = archive.read_bytes(), np.random.default_rng(1), 0

    def scramble(sections, _index):
        data = bytearray(sections[1])
        data[rng.integers(len(data))] ^= int(rng.integers(1, 256))
        sections[1] = bytes(data)

    for _ in range(150):
        archive.write_bytes(sound)
        forge(archive, scramble)
        try:
            check(Archive(archive))
        except DataError:
            refused += 1
        else:
            cli("agic-decompress", "--input", archive, "--output", tmp_path / "out.vcf")
            assert (tmp_path / "out.vcf").read_text() == VCF
    assert refused > 100


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VCF.encode()[:-12], "too few tab-separated columns"),
        (VCF.replace("\t14\t", "\tten\t").encode(), "lacks a position"),
        (gzip.compress(VCF.encode())[:-9], "cut short"),
        (b"one line of prose\n", "not VCF, BCF, PLINK or a table"),
    ],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_a_bad_input_leaves_no_archive(content, message, threads, tmp_path, cli):
    (tmp_path / "in.dat").write_bytes(content)
    result = cli(
        "agic-compress",
        "--input",
        tmp_path / "in.dat",
        "--output",
        tmp_path / "a.agic",
        "--threads",
        threads,
        status=1,
    )
    assert message in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["in.dat"]


def test_an_input_is_never_overwritten(archive, tmp_path, cli):
    for command, path in (("agic-compress", tmp_path / "in.vcf"), ("agic-decompress", archive)):
        before = path.read_bytes()
        cli(command, "--input", path, "--output", path, status=2)
        assert path.read_bytes() == before


def test_a_size_within_the_limit_must_still_be_true(archive):
    def enlarge(sections, _index):
        numbers, *rest = split_parts(sections[1])
        columns, _, *method = get_numbers(numbers)[0]
        sections[1] = join_parts([put_numbers([columns, 2**29, *method]), *rest])

    forge(archive, enlarge)
    with pytest.raises(DataError, match="shorter than declared"):
        check(Archive(archive))
