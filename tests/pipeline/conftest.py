"""Running Nextflow from tests, and reading what it published."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.results import ROOT


def pytest_configure(config):
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ["NXF_ANSI_LOG"] = "false"
    # pytest-workflow copies the project for each workflow, and must leave .venv out.
    config.option.git_aware = (ROOT / ".git").exists()


@pytest.fixture(scope="session")
def nextflow():
    """Launch a script in a folder, check the exit status, and return all that it printed."""

    def launch(folder, *arguments, script=ROOT / "main.nf", status=0, strict=False):
        done = subprocess.run(
            ["nextflow", "run", script, *map(str, arguments)],
            cwd=folder,
            env=os.environ | ({"NXF_SYNTAX_PARSER": "v2"} if strict else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    return launch
