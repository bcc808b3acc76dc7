"""Running Nextflow from tests, and reading what it published."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from pipeline.results import ROOT


def pytest_configure(config):
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ["NXF_ANSI_LOG"] = "false"
    # pytest-workflow copies the project for each workflow, and must leave .venv out.
    config.option.git_aware = (ROOT / ".git").exists()


def pytest_collectstart(collector):
    # With --basetemp, the first tmp_path empties the folder that the workflows would also have run in.
    config = collector.config
    if config.option.basetemp and config.workflow_temp_dir == Path(config.option.basetemp):
        config.workflow_temp_dir = Path(tempfile.mkdtemp(prefix="pytest_workflow_"))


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
