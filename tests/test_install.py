"""Installed outside the checkout, the executables train and impute."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import cyvcf2
import pytest

ROOT = Path(__file__).resolve().parent.parent


def run(*command, **options):
    process = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


def install(requirement, folder):
    """Into a new environment that borrows this one's libraries, but not its path to the checkout."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin" / "python"
    packages = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    pip = "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
    Path(packages, "libraries.pth").write_text(sysconfig.get_path("purelib"))
    run(python, *pip, requirement)
    return folder


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the package as it now is, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "tools", folder / "tools", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"
    for arguments in ["init"], ["add", "."], ["commit", "-m", "Package"]:
        run(*git, *arguments)
    return folder


@pytest.fixture(scope="module")
def from_wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(
        sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=repository
    )
    return install(next(folder.glob("*.whl")), folder / "venv")


def installed_files(venv):
    [package] = venv.glob("lib/*/site-packages/hapweave")
    files = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(package): path.read_bytes() for path in files}


def test_an_installed_wheel_trains_and_imputes(from_wheel, example, tmp_path):
    outside = {
        "cwd": tmp_path,
        "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    }
    programs = from_wheel / "bin"
    assert str(from_wheel) in run(
        programs / "python", "-c", "import hapweave; print(hapweave.__file__)", **outside
    )
    inputs = "--panel", example / "panel.vcf.gz", "--sites", example / "array.tsv"
    run(programs / "train-grud", *inputs, "--region", "chr2", "--epochs", 1, "--output", "models", **outside)
    inputs = "--model", "models", "--input", example / "target.vcf.gz"
    run(programs / "impute-region", *inputs, "--output", "imputed.bcf", **outside)
    records = list(cyvcf2.VCF(str(tmp_path / "imputed.bcf")))
    assert len(records) > 500 and {record.CHROM for record in records} == {"chr2"}


def test_a_git_url_installs_all_that_the_wheel_does(repository, from_wheel, tmp_path):
    from_git = install(f"git+{repository.as_uri()}", tmp_path / "venv")
    package = repository / "tools" / "hapweave"
    source = {path.relative_to(package): path.read_bytes() for path in package.rglob("*") if path.is_file()}
    assert installed_files(from_git) == installed_files(from_wheel) == source
    for name in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]:
        assert name in run(from_git / "bin" / name, "--version", cwd=tmp_path)
