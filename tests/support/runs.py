"""A `rocm-matrix run` that a test can watch and disturb."""

import json
import os
import subprocess
import sys

from orchestrator.engines.docker.client import connect
from orchestrator.engines.docker.workspace import HOME_LABEL


class Run:
    def __init__(self, matrix, *arguments, env=None):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "orchestrator", "run", "-f", str(matrix), "--json", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | (env or {}),
        )
        self.progress = ""

    def wait_for(self, *endings):
        """Until a progress line has ended with each of these."""
        while not all(f"{ending}\n" in self.progress for ending in endings):
            line = self.process.stderr.readline()
            assert line, f"the run ended first:\n{self.progress}"
            self.progress += line

    def finish(self):
        output, progress = self.process.communicate(timeout=600)
        self.progress += progress
        assert "Traceback" not in self.progress, self.progress
        return self.process.returncode, json.loads(output)["results"] if output else None


def containers_of(home, **filters):
    return [c["Id"] for c in connect().containers(all=True, filters={"label": f"{HOME_LABEL}={home.id}", **filters})]
