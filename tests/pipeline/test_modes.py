"""The content of the results of the workflows in test_modes.yml."""

import json
from pathlib import Path

import pytest

from blocks import query, records
from pipeline.results import EXAMPLE, calls, count, dosages, imputed, r2, tasks


@pytest.fixture
def results(workflow_dir):
    return Path(workflow_dir, "results")


@pytest.mark.workflow("impute")
def test_each_contig_has_an_accurate_file(results):
    files = imputed(results)
    assert [{row[0] for row in query(path, "%CHROM")} for path in files] == [{"chr1"}, {"chr2"}]
    assert records(files[0], "--regions", "chr1:300000-")
    assert r2(dosages(*files)) > 0.85


@pytest.mark.workflow("impute")
def test_scattering_by_region_changes_no_call(results, cli, tmp_path):
    assert [count(results, name) for name in ("TRAIN_GRUD", "IMPUTE_REGION", "MERGE_REGIONS")] == [3, 3, 2]
    whole = tmp_path / "whole.bcf"
    cli(
        "impute-region",
        "--model",
        results / "models",
        "--input",
        EXAMPLE / "target.vcf.gz",
        "--output",
        whole,
    )
    assert calls(*imputed(results)) == calls(whole)


@pytest.mark.workflow("impute")
def test_resuming_repeats_no_task(workflow_dir, results, nextflow):
    nextflow(workflow_dir, "-profile", "test", "--outdir", "again", "-resume", script="main.nf")
    again = Path(workflow_dir, "again")
    assert [task["status"] for task in tasks(again)] == ["CACHED"] * len(tasks(results))
    assert calls(*imputed(again)) == calls(*imputed(results))


@pytest.mark.workflow("train")
def test_models_from_one_batch_impute_both_contigs(results, cli, tmp_path):
    assert count(results, "TRAIN_GRUD") == 1
    output = tmp_path / "imputed.bcf"
    cli(
        "impute-region",
        "--model",
        results / "models",
        "--input",
        EXAMPLE / "target.vcf.gz",
        "--output",
        output,
    )
    assert {row[0] for row in query(output, "%CHROM")} == {"chr1", "chr2"}
    assert r2(dosages(output)) > 0.8


@pytest.mark.workflow("evaluate")
def test_more_markers_and_more_reads_score_higher(results):
    scores = json.loads((results / "scores" / "scores.json").read_text())["imputed"]
    found = {design["label"]: design["overall"]["pooled_r2"] for design in scores}
    assert list(found) == ["array", "sparse-array", "0.1x reads", "2x reads"]
    assert 1 > found["array"] > found["sparse-array"] > 0.5
    assert 1 > found["2x reads"] > found["0.1x reads"] > 0.3
    assert all(len(design["by_sample"]) == 50 for design in scores)


@pytest.mark.workflow("compress")
def test_the_archive_holds_the_filled_calls(results, cli, tmp_path):
    restored = tmp_path / "restored.bcf"
    cli("agic-decompress", "--input", results / "archives" / "breeding.agic", "--output", restored)
    assert records(restored) == records(results / "filled" / "breeding.filled.bcf")
    before, after = (query(path, "[%GT ]") for path in (EXAMPLE / "breeding.vcf.gz", restored))
    pairs = [pair for rows in zip(before, after, strict=True) for pair in zip(*rows, strict=True)]
    assert any("." in old for old, _ in pairs)
    assert all("." not in new and ("." in old or new == old) for old, new in pairs)
