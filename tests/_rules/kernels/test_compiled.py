import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cbai


@pytest.mark.skipif("NUMBA_CACHE_DIR" in os.environ, reason="needs the cache beside the source")
def test_numba_loads_late_and_an_edit_is_never_hidden_by_its_cache(tmp_path):
    samples = cbai.simulate(cbai.example("two_by_four"), "uniform", 0.1, 1, rng=0).samples[0]
    # The copy has the cache just filled, but not the drafts that another process may be writing.
    drafts = shutil.ignore_patterns("*.tmp.*", "*.pyc.*")
    shutil.copytree(Path(cbai.__file__).parent, tmp_path / "cbai", ignore=drafts)
    code = """if True:
        import sys, cbai
        cbai.dual_step([0.5, 0.5], [[8, 0], [0, 2]], 0)
        assert "numba" not in sys.modules
        print(cbai.simulate(cbai.example("two_by_four"), "uniform", 0.1, 1, rng=0).samples[0])
    """
    settings = {"PATH": os.environ["PATH"]}

    def run():
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, env=settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return int(done.stdout), done.stderr.count("compiling")

    assert run() == (samples, 0)
    edited = tmp_path / "cbai" / "_rules" / "stopping.py"
    edited.write_text(edited.read_text().replace("(level + volumes[j]", "(level / 9 + volumes[j]"))
    fewer, notices = run()
    assert fewer < samples and notices == 1


def test_the_caches_key_covers_all_that_is_compiled():
    from cbai._rules.kernels import compiled

    folder = Path(compiled.__file__).parent
    files = {*folder.glob("*.py"), folder.parent / "stopping.py", folder.parent / "dsr.py"}
    for file in files - {folder / "__init__.py", folder / "compiled.py"}:
        assert file.read_text(encoding="utf-8") in compiled._SOURCE, file.name
