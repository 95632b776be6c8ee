"""Installing as a stranger would, outside the clone. Run by `make install-test`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.test_docs import ROOT, readme_example

DOWNLOAD = ROOT / "_build/html/_sources/book/04_dual.ipynb"
COMPILING = "cbai: compiling for first use (some seconds; then cached)\n"
PER_SAMPLE_RULE = """import cbai
instance = cbai.example("two_by_four")
print(cbai.identify(instance.problem, instance.sample, method="dsr", rng=0).best)"""


class Stranger:
    """Someone with an empty environment and an empty home folder."""

    def __init__(self, home):
        self.home, self.python = home, home / "env/bin/python"
        subprocess.run(["uv", "venv", "-q", "--python", sys.executable, home / "env"], check=True)

    def install(self, *arguments):
        command = ["uv", "pip", "install", "-q", "--python", self.python, *arguments]
        subprocess.run(command, cwd=ROOT, check=True)

    def run(self, *arguments):
        path = os.pathsep.join([str(self.python.parent), os.defpath])
        settings = {"cwd": self.home, "env": {"PATH": path, "HOME": str(self.home)}}
        done = subprocess.run([self.python, *arguments], capture_output=True, text=True, **settings)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def check_the_readme_example(self, number=1):
        """The simulator's runs `dsr`, which says that it is compiling. The table's says nothing."""
        code, shown = readme_example(number)
        done = self.run("-c", code)
        assert (done.stdout.strip(), done.stderr) == (shown, ["", COMPILING][number])


@pytest.fixture
def stranger(tmp_path):
    return Stranger(tmp_path)


def test_a_read_only_wheel_compiles_only_for_a_per_sample_rule_and_only_once(stranger):
    subprocess.run(["uv", "build", "-q", "--wheel", "--out-dir", stranger.home, ROOT], check=True)
    stranger.install(*stranger.home.glob("*.whl"))
    [installed] = stranger.home.glob("env/lib/*/site-packages/cbai")
    assert (installed / "py.typed").exists() and not (installed.parent / "ipywidgets").exists()
    # Files in the place of the cache folders make the install read-only, for root too.
    for folder in [installed, *installed.glob("*/")]:
        Path(folder, "__pycache__").touch()
    first, second = stranger.run("-c", PER_SAMPLE_RULE), stranger.run("-c", PER_SAMPLE_RULE)
    assert "compiling" in first.stderr and "compiling" not in second.stderr
    assert first.stdout == second.stdout
    stranger.check_the_readme_example(0)


def test_the_readme_example_runs_from_the_git_url(stranger):
    stranger.install(f"git+{ROOT.as_uri()}")
    stranger.check_the_readme_example()


def test_a_downloaded_notebook_runs_after_the_command_that_it_gives(stranger):
    notebook = Path(shutil.copy(DOWNLOAD, stranger.home))
    advice = "".join(json.loads(notebook.read_bytes())["cells"][0]["source"])
    [package] = re.findall(r'pip install "(.*)"', advice)
    # The published repository does not yet hold the commit under test.
    stranger.install(re.sub(r"git\+\S+", f"git+{ROOT.as_uri()}", package))
    stranger.run("-m", "jupyter", "execute", "--inplace", notebook)
    cells = json.loads(notebook.read_bytes())["cells"]
    shown = {kind for c in cells for out in c.get("outputs", []) for kind in out.get("data", {})}
    assert {"image/png", "application/vnd.jupyter.widget-view+json"} <= shown


def test_the_lowest_versions_allowed_read_tables_and_run_the_readme_example(stranger):
    # On a newer Python, these are the lowest versions that have wheels for it.
    stranger.install("--resolution=lowest-direct", "--only-binary=:all:", "-r", "pyproject.toml")
    stranger.install(".", "hypothesis", "openpyxl", "pytest")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    if project["requires-python"] == f">=3.{sys.version_info.minor}":
        for name, lowest in (each.split(">=") for each in project["dependencies"]):
            script = f"import importlib.metadata as m; print(m.version('{name}'))"
            assert stranger.run("-c", script).stdout.startswith(lowest), name
    shutil.copytree(ROOT / "tests", stranger.home / "tests")
    stranger.run("-m", "pytest", "-p", "tests.plugin", "tests/_tables")
    stranger.check_the_readme_example()
