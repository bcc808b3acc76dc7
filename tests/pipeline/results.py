"""Reading a run's results, with bcftools as the independent reader."""

import csv
from pathlib import Path

import numpy as np

from blocks import query

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "example"


def tasks(results):
    """The rows of the trace, with the process's own name under "process"."""
    with (results / "pipeline_info" / "trace.tsv").open() as trace:
        rows = list(csv.DictReader(trace, delimiter="\t"))
    return [row | {"process": row["name"].split()[0].split(":")[-1]} for row in rows]


def count(results, process):
    return sum(task["process"] == process for task in tasks(results))


def calls(*paths):
    return [row for path in paths for row in query(path, "%CHROM %POS %REF %ALT[ %GT:%DS]")]


def dosages(*paths):
    rows = [row for path in paths for row in query(path, "%CHROM:%POS:%REF:%ALT[ %DS]")]
    return {row[0]: np.array(row[1:], float) for row in rows}


def imputed(results, cohort="target", extension="bcf"):
    return sorted((results / "imputed").glob(f"{cohort}.*.{extension}"))


def r2(found, samples=slice(None)):
    """Against the example's truth, pooled over the biallelic sites, about each site's mean."""
    rows = query(EXAMPLE / "truth.vcf.gz", "%CHROM:%POS:%REF:%ALT[ %GT]")
    rows = [row for row in rows if row[0] in found]
    assert len(rows) > 0.9 * len(found)
    truth = np.array([[call.count("1") for call in row[1:]] for row in rows], float)[:, samples]
    ours = np.array([found[row[0]] for row in rows])
    centre = truth.mean(axis=1, keepdims=True)
    return np.corrcoef((truth - centre).ravel(), (ours - centre).ravel())[0, 1] ** 2
