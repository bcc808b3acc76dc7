"""Everything in the input comes back. bcftools and plink2 are the judges."""

import gzip
import lzma
import subprocess
import sys
import tarfile

import numpy as np
import openpyxl
import pytest

from hapweave.agic.archive import Archive
from hapweave.agic.models.calls import RUNS, VOTES_ON_ALLELES, VOTES_ON_CALLS, CallModels, Method
from hapweave.agic.pieces import _Baton, _Turn

HEADER = """##fileformat=VCFv4.2
##FILTER=<ID=low,Description="Low">
##contig=<ID=1>
##contig=<ID=HLA-A*01:01>
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">
##INFO=<ID=AF,Number=.,Type=Float,Description="Frequency">
##INFO=<ID=DB,Number=0,Type=Flag,Description="Known">
##INFO=<ID=NOTE,Number=1,Type=String,Description="Text">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=.,Type=Integer,Description="Depths">
##FORMAT=<ID=DS,Number=1,Type=Float,Description="Dosage">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"""


def random_vcf(seed):
    """Any mix of ploidy, phase, gaps, alleles and fields, sorted or not."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    samples, ploidies, marks = pick(0, 1, 3, 40), pick([2], [1], [1, 2], [2, 4, 8]), pick("|", "/", "|/")
    lines = ["\t".join([HEADER, *["FORMAT"] * (samples > 0), *(f"lïne {n:03}" for n in range(samples))])]
    pos = 0
    for row in range(pick(0, 1, 60, 250, 250)):
        pos = max(0, pos + pick(0, 1, 700, 10**5, -3 * (seed % 3 == 0)))
        alleles = pick(1, 2, 2, 2, 2, 3, 20, 130)
        ref, alt = pick("A", "ACGT" * 9), ",".join("T" + "C" * n for n in range(alleles - 1)) or "."
        name = pick(".", f"rs{rng.integers(10**9)}", f"1:{pos}:{ref}:{alt}", "007;x0" + "9" * 20)
        info = [f"DP={pick(0, 200, 70000)}", f"AF={rng.random():.9f},.", "DB", "NOTE=" + "a=b:" * pick(1, 30)]
        keys = pick(["GT"], ["GT"], ["GT", "AD", "DS"], ["DS"])
        gaps = pick(0, 0, 0.2, 1)

        cells = []
        for _ in range(samples):
            call = "".join(
                pick(*marks) + ("." if rng.random() < gaps else str(rng.integers(alleles)))
                for _ in range(pick(*ploidies))
            )
            values = {"GT": call[1:], "AD": pick(".", "3,4", "1,900,."), "DS": pick(".", "0.125", "2")}
            cells.append(":".join([values[key] for key in keys][: pick(1, 3, 3)]))
        site = ["1" if row < 150 else "HLA-A*01:01", str(pos), name, ref, alt, pick(".", "29.5")]
        site += [pick(".", "PASS", "low"), ";".join(entry for entry in info if rng.random() < 0.6) or "."]
        lines.append("\t".join(site + [":".join(keys)] * (samples > 0) + cells))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(14))
def test_random_records_come_back_in_every_format(seed, tmp_path, pack, unpack, bcftools, small_pieces):
    text, binary = tmp_path / "in.vcf", tmp_path / "in.bcf"
    text.write_text(random_vcf(seed))
    bcftools("view", "-Ob", "-o", binary, text)
    threads = ["--threads", 1 + seed % 3]
    for source in (text, binary):
        archive = pack(source, "--verify", *threads)
        for name in ("out.vcf", "out.vcf.gz", "out.bcf"):
            assert bcftools("view", unpack(archive, name, *threads)) == bcftools("view", source)
        if source == text:
            assert (tmp_path / "out.vcf").read_bytes() == text.read_bytes()
    assert gzip.decompress((tmp_path / "out.bcf").read_bytes()) == gzip.decompress(binary.read_bytes())


@pytest.mark.parametrize("model", [RUNS, VOTES_ON_CALLS, VOTES_ON_ALLELES])
@pytest.mark.parametrize("seed", range(12))
def test_every_model_codes_any_bytes(model, seed):
    rng = np.random.default_rng(seed)
    shape = (30, rng.choice([1, 2, 33, 700]), rng.choice([1, 2, 5]))
    noise = rng.random(shape) < rng.choice([0, 0.003, 0.2, 1], (30, 1, 1))
    calls = np.where(noise, rng.integers(0, rng.choice([4, 256]), shape), rng.integers(0, 5, (30, 1, 1)))
    method = Method(model, int(shape[1]), int(shape[2]), seed % 4)
    encoder, decoder = (CallModels(method, _Turn(None, _Baton()).model) for _ in range(2))
    assert np.array_equal(decoder.decode(encoder.encode(calls.astype(np.uint8), None), 30), calls)


@pytest.mark.parametrize("model", [RUNS, VOTES_ON_CALLS, VOTES_ON_ALLELES])
def test_every_model_codes_surprises_among_predictable_calls(model):
    """Families with few crossovers take the models' short cuts, which noise alone never reaches."""
    rng, rows, samples = np.random.default_rng(model), 150, 2100
    founders = rng.random((rows, 8)) < rng.choice([0, 0.1, 0.5], (rows, 1))
    source = (np.arange(samples)[:, None] // 300 + (rng.random((rows, samples, 2)) < 0.004).cumsum(0)) % 8
    calls = (2 + 2 * founders[np.arange(rows)[:, None, None], source]).astype(np.uint8)
    calls[::7, 600:900] = 0
    calls[5], calls[6] = 0, (2, 4)
    for row in range(10, rows):
        odd = rng.integers(samples, size=row % 7)
        calls[row, odd, row % 2] = rng.choice([0, 2, 4, 6, 8, 0x81], len(odd))
    method = Method(model, samples, 2, 0)
    encoder, decoder = (CallModels(method, _Turn(None, _Baton()).model) for _ in range(2))
    (coded,) = encoder.encode(calls.copy(), None)
    assert np.array_equal(decoder.decode([coded], rows), calls)
    assert len(coded) < len(lzma.compress(calls.tobytes()))


def test_the_archive_does_not_depend_on_the_threads(example, pack, small_pieces):
    one, three = (pack(example / "panel.vcf.gz", "--threads", threads).read_bytes() for threads in (1, 3))
    assert one == three


def test_text_as_editors_save_it(tmp_path, pack, unpack):
    clean = HEADER + "\tFORMAT\tA\n1\t5\t.\tA\tC\t.\t.\t.\tGT\t0/1\n1\t6\t.\tA\tC\t.\t.\t.\tGT\t1/1\n"
    source = tmp_path / "in.dat"
    source.write_bytes(
        b"\xef\xbb\xbf" + clean.replace("0/1\n", "0/1\n\n").replace("\n", "\r\n").encode()[:-2]
    )
    assert unpack(pack(source), "out.vcf").read_text() == clean


def test_undeclared_names_are_declared_in_bcf(tmp_path, pack, unpack, bcftools):
    source = tmp_path / "in.vcf"
    source.write_text(
        HEADER + "\tFORMAT\tA\n1\t5\t.\tA\tC\t.\t.\t.\tGT\t0/1\n9\t6\t.\tA\tC\t.\tq\tX=1\tGT:Y\t1/1:z\n"
    )
    restored = unpack(pack(source), "out.bcf")
    assert bcftools("view", "-H", restored) == bcftools("view", "-H", source)
    assert bcftools("view", "-H", "-r", "9", restored).count(b"\n") == 1


def test_the_specifications_valid_files(shared_data, tmp_path, pack, unpack, bcftools):
    with tarfile.open(shared_data / "hts-specs-vcf" / "hts-specs-test-vcf.tar.gz") as files:
        valid = [member for member in files if "/passed/" in member.name and member.name.endswith(".vcf")]
        texts = {member.name: files.extractfile(member).read() for member in valid}
    assert len(texts) > 20
    for name, text in texts.items():
        (tmp_path / "in.vcf").write_bytes(text)
        restored = unpack(pack(tmp_path / "in.vcf"), "out.vcf").read_bytes()
        assert restored.splitlines() == [line for line in text.splitlines() if line], name


TABLES = {
    "letters.csv": 'id,m1,m2,"m,3"\r\n=x,A,A/G,N\r\nb,G,G/G,"T"\r\n',
    "ragged.tsv": "A title\n\nmarker\ta\tb\nm1\t0\t-9\nm2\t2\n",
    "spaces.txt": "  name   a  b\n  m1     A  H\n  m2     B  -",
    "dosages.csv": "\n".join(",".join(f"{(7 * r + c) % 2001 / 1000}" for c in range(90)) for r in range(260)),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_text_table_comes_back_byte_for_byte(name, tmp_path, pack, unpack, small_pieces):
    (tmp_path / name).write_bytes(TABLES[name].encode())
    assert unpack(pack(tmp_path / name, "--verify"), "out.dat").read_bytes() == TABLES[name].encode()


def test_a_workbook_keeps_its_cells(tmp_path, pack, unpack):
    def cells(path):
        return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}

    book = openpyxl.Workbook()
    for row in (["line", "m1", "m2"], ["007", 0, 1.5], ["b", None, "2"]):
        book.active.append(row)
    book.create_sheet("notes").append(["sown in", 2020])
    book.save(tmp_path / "in.xlsx")
    assert cells(unpack(pack(tmp_path / "in.xlsx"), "out.xlsx")) == cells(tmp_path / "in.xlsx")


@pytest.mark.parametrize("endings", [("bed", "bim", "fam"), ("pgen", "pvar", "psam")])
def test_plink_filesets_come_back_byte_for_byte(endings, tmp_path, pack, unpack, small_pieces):
    command = f"plink2 --dummy 37 450 0.1 --seed 1 --threads 1 --make-{endings[0]} --out in"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    unpack(pack(tmp_path / f"in.{endings[0]}", "--verify"), f"out.{endings[0]}")
    for ending in endings:
        assert (tmp_path / f"out.{ending}").read_bytes() == (tmp_path / f"in.{ending}").read_bytes()


@pytest.mark.parametrize(
    ("name", "peer_bytes", "factor"),
    [
        ("1kg-chr20/panel.bcf", 627_995, 1.15),
        ("rice44k/genotypes.bcf", 768_716, 1.15),
        ("sorghum-magic/genotypes.bcf", 50_583, 1),
    ],
)
def test_real_sets_are_smaller_than_gtsharks(name, peer_bytes, factor, shared_data, pack, unpack):
    archive = pack(shared_data / name)
    assert Archive(archive).size * factor <= peer_bytes
    restored, original = unpack(archive, "out.bcf").read_bytes(), (shared_data / name).read_bytes()
    assert gzip.decompress(restored) == gzip.decompress(original)


def test_torch_is_never_imported(example, tmp_path):
    script = f"""
import sys
from hapweave.cli import agic_compress, agic_decompress
agic_compress.main(["--input", {str(example / "breeding.vcf.gz")!r}, "--output", "a"], standalone_mode=False)
agic_decompress.main(["--input", "a", "--output", "b.vcf"], standalone_mode=False)
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
