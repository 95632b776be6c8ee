"""Installing as a stranger would, with the newest versions allowed. Run by `make install-test`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_docs import ROOT, readme_example


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readme_example_runs_outside_the_checkout(source, tmp_path):
    def run(*command, **options):
        return subprocess.run(command, cwd=tmp_path, check=True, text=True, **options)

    package, python = f"git+{ROOT.as_uri()}", tmp_path / "env" / "bin" / "python"
    if source == "wheel":
        run("uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    run("uv", "venv", "--quiet", "--python", sys.executable, "env")
    run("uv", "pip", "install", "--quiet", "--python", python, package)
    [installed] = tmp_path.glob("env/lib/*/site-packages/cbai")
    assert (installed / "py.typed").exists() and not (installed.parent / "ipywidgets").exists()
    # Files in the place of the cache folders make the install read-only, for root too.
    for folder in [installed, *installed.glob("_*/")]:
        Path(folder, "__pycache__").touch()
    settings = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "MPLBACKEND": "agg"}
    code, shown = readme_example()
    for compiles in (True, False):
        done = run(python, "-c", code, env=settings, capture_output=True)
        assert done.stdout.strip() == shown and ("compiling" in done.stderr) == compiles
