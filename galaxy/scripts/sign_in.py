"""Wait for the local Galaxy, give its user the workflows, and print that user's API key.

Usage: sign_in.py URL STATE_FOLDER SERVER_PID
"""

import sys
import time
from pathlib import Path

import psutil
import requests
import yaml
from bioblend.galaxy import GalaxyInstance

WORKFLOWS = Path(__file__).resolve().parents[1] / "workflows"
PATIENCE_SECONDS = 900


def wait_for(url: str, state: Path, pid: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while psutil.pid_exists(pid) and time.monotonic() < deadline:
        try:
            # The first visit also creates the single user.
            requests.get(url, timeout=60).raise_for_status()
            return
        except requests.RequestException:
            time.sleep(1)
    log = state / "galaxy.log"
    sys.exit("\n".join([*log.read_text().splitlines()[-20:], f"Galaxy did not start. Its log is {log}."]))


def main(url: str, state: Path, pid: int) -> None:
    wait_for(url, state, pid)
    admin = GalaxyInstance(url, key=(state / "admin.key").read_text())
    key = admin.users.get_or_create_user_apikey(admin.users.get_users()[0]["id"])
    workflows = GalaxyInstance(url, key=key).workflows
    for path in sorted(WORKFLOWS.glob("*.gxwf.yml")):
        workflow = yaml.safe_load(path.read_text())
        if not workflows.get_workflows(name=workflow["label"]):
            workflows.import_workflow_dict(workflow)
    print(key)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
