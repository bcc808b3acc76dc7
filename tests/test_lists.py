"""Site lists, sample lists, sexes, genetic maps and contig names."""

import numpy as np
import pytest

from hapweave.formats.lists import read_sample_list, read_sex, read_site_list
from hapweave.formats.maps import read_maps
from hapweave.genome.contigs import spellings_of
from hapweave.support.errors import DataError
from vcf_files import convert, write_vcf


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.dat"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def listed(path, contig="chr20"):
    return np.flatnonzero(read_site_list(path).mask(contig, np.arange(200_000))).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "20\t1500\n20\t100000\n21\t7\n",
        "20 1e+05\n20 1500\n",
        "\ufeffMy array\r\n\r\nChromosome;Position\r\nCHR20;1500\r\n;\r\nCHR20;100000\r\n",
        'name,pos,chr\nrs1,"1,500",20\nrs2,100000.0,20\nrs3,NA,NA\n',
        '"chr" "pos"\n"1" "20" 1500\n"2" "20" 100000\n',
        "20 rs1 0 1500 A G\n20 . 0.25 100000 C T\n",
        ",chr,pos\n0,20.0,1500.0\n1,20.0,100000.0\n",
        "20 1 0 1500\n20 2 0 100000\n",
        "rs1 20 1500\nrs2 20 100000\n",
        "track name=x\nchr20\t1499\t1500\trs1\nchr20\t99999\t100000\trs2\n",
        "20\t1500\t1500\n20\t100000\t100000\n",
        "20:1500:A:G\n20:100000\n",
        "##contig=<ID=20>\n#CHROM\tPOS\tID\tREF\tALT\n20\t1500\ta\tA\tG\n20\t100000\tb\tA\tG\n",
        "# rsid\tchromosome\tposition\tgenotype\nrs1\t20\t1500\tAA\nrs2\t20\t100000\t--\n",
    ],
)
def test_site_list_layouts(saved, text):
    assert listed(saved(text)) == [1500, 100000]


def test_sites_of_an_unsorted_bcf_and_of_nested_bed_intervals(saved, tmp_path):
    vcf = write_vcf(tmp_path / "in.vcf", ["23 9 A G . GT 0 0", "23 4 A G . GT 0 0", "25 2 A G . GT 0 0"])
    assert listed(convert(vcf, "b"), "chrX") == [2, 4, 9]
    assert listed(saved("20 2 6\n20 3 4\n20 8 9\n")) == [3, 4, 5, 6, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rs1\nrs2\n", "no positions"),
        ("20 5\n20 1.23E+07\n20 9\n20 11\n", "line 2"),
        ("20 x\n20 5\n20 6\n20 7\n", "line 1"),
        ("chr pos\n", "no site"),
    ],
)
def test_bad_site_lists(saved, text, message):
    with pytest.raises(DataError, match=message):
        read_site_list(saved(text))


def test_contig_spellings():
    assert spellings_of("chr2", ["02", "20"]) == ["02"]
    assert spellings_of("X", ["22", "23", "25"]) == ["23", "25"]
    assert spellings_of("X", ["chrX", "PAR1", "23"]) == ["chrX", "PAR1"]
    assert spellings_of("23", ["23", "25", "X"]) == ["23"]
    assert spellings_of("25", ["23"]) == []


@pytest.mark.parametrize(
    "text",
    [
        "b\na 1\n",
        "\ufeff b \r\n\r\na 1\r\nb\r\n",
        "Held out\nsample,pop\nb,X\na 1,Y\n",
        "f\tb\t0\nf\ta 1\t0\n",
        "b,a 1\n",
    ],
)
def test_sample_list_layouts(saved, text):
    assert read_sample_list(saved(text), ["a 1", "b", "c"]) == ["b", "a 1"]


def test_an_unknown_sample_is_kept_for_the_caller_to_name(saved):
    assert read_sample_list(saved("typo\nb\n"), ["b"]) == ["typo", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "a M\nb female\nc NA\n",
        "sample,pop,Gender\na,X,male\nb,X,F\nc,X,\n",
        "f a 0 0 1 2\nf b 0 0 2 1\nf c 0 0 0 1\n",
        "#FID\tIID\tSEX\nf\ta\t1\nf\tb\t2\nf\tc\tNA\n",
    ],
)
def test_sex_layouts(saved, text):
    assert {name: read_sex(saved(text))[name] for name in "abc"} == {"a": 1, "b": 2, "c": 0}


@pytest.mark.parametrize(("text", "message"), [("a M\nb GBR\n", "line 2"), ("a M\na F\n", "another sex")])
def test_bad_sexes(saved, text, message):
    with pytest.raises(DataError, match=message):
        read_sex(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "pos\tchr\tcM\n1000\t20\t1.0\n3000\t20\t2.0\n",
        "1000 20 1.0\n3000 20 2.0\n",
        "20 . 1 1000\n20 . 2 3000\n",
        "chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n20 1000 9 1\n20 3000 9 2\n",
        "20 1000 9.5 1\n20 3000 9.5 2\n",
        "Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\nchr20\t1000\t9\t1\nchr20\t3000\t9\t2\n",
        "#chrom\tposition\tGenetic_Map(cM)\n20\t3000\t2\n20\t1000\t1\n",
        "position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n1000 9.5 1\n3000 9.5 2\n",
        ",pos,chr,cM\n0,1000,20.0,1\n1,3000,20.0,2\n",
        "pos chr cM\n1 1000 20 1\n2 3000 20 2\n",
        "A map\npos;chr;cM\n1000;20;1,0\n3000;20;2,0\n",
    ],
)
def test_map_layouts(saved, text):
    distances = read_maps([saved(text)]).centimorgans("chr20", np.array([1000, 2000, 5000]))
    np.testing.assert_allclose(distances, [1, 1.5, 3])


def test_maps_by_contig(saved):
    maps = read_maps([saved("1 . 0 10\n1 . 1 20\n", "a"), saved("23 . 0 10\n23 . 4 20\n", "b")])
    assert maps.centimorgans("X", np.array([15])).tolist() == [2]
    assert maps.centimorgans("2", np.array([15])) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 . 0 10\n1 . 2 20\n1 . 1 30\n", "line 3: the genetic position falls"),
        ("1 . 0 10\n1 . x 20\n", "line 2"),
        ("1 a 0 10 A G\n1 b 0 20 A G\n", "no genetic distances"),
        ("hello\n", "not a genetic map"),
    ],
)
def test_bad_maps(saved, text, message):
    with pytest.raises(DataError, match=message):
        read_maps([saved(text)])
