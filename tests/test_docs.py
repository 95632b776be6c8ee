"""The README, the notebooks' stored form, the API reference and the package's layers."""

import ast
import inspect
import json
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import cbai

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("book/*.ipynb"))
LAYERS = [
    {"_checks"},
    {"_tables"},
    {"_model"},
    {"_samples"},
    {"_instances"},
    {"_bounds"},
    {"_results"},
    {"_rules", "_rounds"},
    {"_study"},
    {"_running", "_slider"},
]


def readme_example(number=1):
    """Its code, and what the README says that it prints. By default, that with a simulator."""
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    code, shown = re.findall(r"```python\n(.*?)```\s*```text\n(.*?)```", text, re.DOTALL)[number]
    return code, shown.strip()


@pytest.mark.parametrize("number", [0, 1])
def test_the_readme_examples_print_what_the_readme_says(number, capsys):
    code, shown = readme_example(number)
    exec(code, {})
    assert capsys.readouterr().out.strip() == shown
    assert sum(bool(line) for line in code.splitlines()) <= 10


def measured(table, row, column):
    """The figure in a cell of a benchmark's table, without its standard error or its share."""
    lines = (ROOT / f"book/reference/measured/{table}.md").read_text(encoding="utf-8").splitlines()
    header, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    cells = next(cells for cells in rows if cells[0] == row)
    return cells[header.index(column)].split()[0]


def test_the_readmes_headline_figures_are_the_measured_ones():
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    headlines = " ".join(text.split("## Headline figures")[1].split("\n## ")[0].split())

    def samples(row):
        return measured("samples", row, "dose_response")

    def days(row):
        return measured("growthbook", row, "5% to 5.5%")

    def longer(column):
        return f"{float(measured('growthbook', 'ratio to tuned: horizon', column)) - 1:.0%}"

    for phrase in [
        f"`dsr` takes {samples('dsr')} samples, against {samples('uniform')} for uniform",
        f"`rounds` beats it, with {samples('rounds')}.",
        f"takes {samples('dsr, heuristic')} and uniform sampling {samples('uniform, heuristic')}.",
        f"does as well, with {samples('greedy, heuristic')}.",
        f"in {days('cbai, horizon')} days, against {days('GrowthBook, tuned')} for",
        f"takes {longer('0.5% to 0.67%')} and {longer('30% to 31.03%')} longer",
        f"take {measured('constrained', 'two_by_four', '1,000 runs of dsr (s)')} seconds",
    ]:
        assert phrase in headlines


def test_the_worked_choices_of_the_guarantees_page_are_exact():
    text = (ROOT / "book/reference/guarantees.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\nimport cbai\n(.*?)```", text, re.DOTALL)
    problems = [eval(example) for example in examples]
    assert [cbai.Study(problem).result().guarantee for problem in problems] == ["exact"] * 4


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_so_that_nbval_compares_it(path):
    cells = [c for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    kinds = {kind for cell in cells for out in cell["outputs"] for kind in out.get("data", {})}
    assert kinds and all(kind.startswith("text/") for kind in kinds)
    tags = [set(cell["metadata"].get("tags", [])) for cell in cells]
    assert 2 <= sum("solution" in own for own in tags) <= 4
    assert all(len(cell["source"]) <= 32 for cell, own in zip(cells, tags) if not own)
    assert "nbval" not in path.read_text(encoding="utf-8").lower()


def test_nbval_fails_when_a_stored_number_in_the_prose_is_wrong(tmp_path):
    def cell(count, source, data):
        output = {"output_type": "execute_result", "execution_count": count, "metadata": {}}
        fields = {"cell_type": "code", "execution_count": count, "metadata": {}, "source": source}
        return fields | {"outputs": [output | {"data": data}]}

    source = "from IPython.display import Markdown\nMarkdown(f'{2 + 2} samples')"
    plain = {"text/plain": "<IPython.core.display.Markdown object>"}
    cells = [cell(n, source, plain | {"text/markdown": f"{n} samples"}) for n in (4, 5)]
    path = tmp_path / "stored.ipynb"
    path.write_text(
        json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
    )
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-c",
        "pyproject.toml",
        "-p",
        "no:cacheprovider",
        path,
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout


@pytest.mark.parametrize("name", cbai.__all__)
def test_every_public_name_is_in_the_reference_with_an_example(name):
    reference = (ROOT / "book/reference/api.md").read_text(encoding="utf-8")
    assert re.search(rf":: cbai\.{name}$", reference, re.MULTILINE)
    public = getattr(cbai, name)
    own = [getattr(public, member) for member in vars(public) if not member.startswith("_")]
    methods = [member for member in own if inspect.isfunction(member) or inspect.ismethod(member)]
    if public is cbai.DSR:  # Its methods are overridden, and not called; the class shows how.
        methods = []
    assert all(">>>" in documented.__doc__ for documented in [public, *methods])


def imported_layers(source, package):
    """The folders of cbai that `source` imports, however it spells them. "" is cbai itself."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {[*name.split("."), ""][1] for name in names if name.split(".")[0] == "cbai"}


@pytest.mark.parametrize(
    "line",
    [
        "import cbai._running.loop",
        "from cbai import _running",
        "from cbai._running.loop import run",
        "def late():\n    from .._running import loop",
    ],
)
def test_every_spelling_of_an_import_is_seen(line):
    assert imported_layers(line, "cbai._model") == {"_running"}


def test_imports_point_down_the_layers():
    allowed = {name: {name}.union(*LAYERS[:at]) for at, own in enumerate(LAYERS) for name in own}
    for path in set(ROOT.glob("cbai/**/*.py")) - {ROOT / "cbai/__init__.py"}:
        layer = path.relative_to(ROOT / "cbai").parts[0].removesuffix(".py")
        assert imported_layers(path.read_bytes(), f"cbai.{layer}") <= allowed[layer], path


def test_only_a_per_sample_rule_loads_numba_and_only_a_plot_matplotlib():
    script = (
        "import sys, cbai; instance = cbai.example('dose_response')\n"
        "cbai.lower_bound(instance), cbai.surrogate_bound(instance)\n"
        "cbai.dual_step([0.5, 0.5], [[8, 0], [0, 2]], 0), cbai.Study(instance.problem).ask()\n"
        "str(cbai.identify(instance.problem, instance.sample, max_samples=2000))\n"
        "cbai.simulate(instance, 'rounds', replications=1)\n"
        "print('numba' in sys.modules, 'matplotlib' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False False\n"
