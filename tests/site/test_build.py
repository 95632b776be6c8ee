"""Small books built with the real configuration. Run by `make pages`."""

import os
import runpy
import shutil
import subprocess
from types import SimpleNamespace

import nbformat
import pytest
import yaml
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from playwright.sync_api import expect

from tests.site.built import PHONE, ROOT, least_contrast, parsed

ADDRESS = "https://git.example.org/owner/name"
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
FRONT_PAGE = "---\n" + yaml.dump(KERNEL | {"file_format": "mystnb"}) + "---\n# Front\n{eq}`square`"
BIBLIOGRAPHY = """@article{wald, author={Wald, A.}, title={Tests}, journal={Annals}, year={1945}}"""
THEORY = """\
(start)=
## Theory

:::{admonition} Theorem (squares)
:class: tip
By {cite:t}`wald`,

$$
x^2 \\ge 0.
$$ (square)
:::

See {eq}`square` in {ref}`start` {cite:p}`wald`, and [this](b.md#page-b).

| Metric | Say | It assumes |
| --- | --- | --- |
| a rate | `ranges={"bought": (0, 1)}` | that every sample lies in the range that was given |"""
WIDE_TABLE = f'<table class="dataframe"><tr>{"<td>0.123456</td>" * 9}</tr></table>'
REPORT = (
    '<div><iframe class="cbai-report" srcdoc="&lt;p&gt;Ship zucchini&lt;/p&gt;"></iframe></div>'
)


def build(folder, cells, change=None, **environment):
    """One notebook, and enough other pages for Sphinx to read them in two processes."""
    settings = yaml.safe_load((ROOT / "_config.yml").read_bytes())
    settings["repository"]["url"] = ""
    if change:
        change(settings)
    (folder / "_config.yml").write_text(yaml.dump(settings))
    for name in ("_static", "_tools"):
        shutil.copytree(ROOT / "book" / name, folder / "book" / name)
    (folder / "book/references.bib").write_text(BIBLIOGRAPHY)
    metadata = KERNEL | {"language_info": {"name": "python"}}
    notebook = new_notebook(cells=[new_markdown_cell("# Chapter"), *cells], metadata=metadata)
    nbformat.write(notebook, folder / "book/a.ipynb")
    for name in "bcdefg":
        if not (folder / f"book/{name}.md").exists():
            (folder / f"book/{name}.md").write_text(f"# Page {name}")
    chapters = "".join(f"- file: book/{name}\n" for name in "abcdef")
    (folder / "_toc.yml").write_text(f"format: jb-book\nroot: book/g\nchapters:\n{chapters}")
    inherited = {name: value for name, value in os.environ.items() if "GITHUB" not in name}
    command = ["jupyter-book", "build", folder, "--all", "-W", "--keep-going"]
    return subprocess.run(command, env=inherited | environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def specimen(tmp_path_factory):
    """A book with an address and a little of everything, built from stored outputs."""

    def change(settings):
        settings["repository"]["url"] = f"{ADDRESS}.git"
        settings["html"]["baseurl"] = "https://example.org/site/"
        settings["execute"]["execute_notebooks"] = "off"

    def shown(code, kind, text):
        return new_code_cell(code, outputs=[new_output("display_data", {kind: text})])

    folder = tmp_path_factory.mktemp("specimen")
    (folder / "book").mkdir()
    (folder / "book/f.md").write_text("# Works\n```{bibliography}\n```")
    (folder / "book/g.md").write_text(FRONT_PAGE)
    cells = [
        new_markdown_cell(THEORY),
        shown('Markdown(f"{2} by {{eq}}`square`")', "text/markdown", "2 by {eq}`square`"),
        shown("table", "text/html", WIDE_TABLE),
        shown("report", "text/html", REPORT),
    ]
    done = build(folder, cells, change)
    assert done.returncode == 0, done.stderr
    return folder / "_build/html"


@pytest.mark.parametrize(
    ("code", "cause"),
    [("1 / 0", "ZeroDivisionError"), ("import sys; print(1, file=sys.stderr)", "stderr was found")],
)
def test_an_error_or_a_word_on_stderr_fails_the_build(code, cause, tmp_path):
    done = build(tmp_path, [new_code_cell(code)])
    assert done.returncode != 0 and "a.ipynb" in done.stderr and cause in done.stderr


def check_buttons_and_install_notes(site):
    page = parsed(site / "book/a.html")
    assert page.select_one(".btn-source-repository-button")["href"] == ADDRESS
    for name in "ag":  # The second is written in Markdown, as the front page is.
        launch = parsed(site / f"book/{name}.html").select_one(".dropdown-launch-buttons a")["href"]
        assert "owner/name/main" in launch and launch.endswith(f"lab/tree/notebooks/{name}.ipynb")
        link = parsed(site / f"book/{name}.html").select_one("a[href$='.ipynb'][href*=_sources]")
        download = nbformat.read(site / "book" / link["href"], as_version=4)
        assert f'pip install "cbai[book] @ git+{ADDRESS}"' in download.cells[0].source


def check_the_download_is_plain_markdown(site):
    _, _, theory, code, *_ = nbformat.read(site / "_sources/book/a.ipynb", as_version=4).cells
    assert " ".join(theory.source.split()).startswith(
        r"## Theory *** **Theorem (squares)** By Wald (1945), $$ x^2 \ge 0. \tag*{(1)} $$ *** "
        "See (1) in Theory (Wald, 1945), and [this](https://example.org/site/book/b.html#page-b)."
    )
    assert code.source == 'Markdown(f"{2} by (1)")'
    assert code.outputs[0].data["text/markdown"] == "2 by (1)"


def check_tables_and_report_on_a_phone(page):
    page.set_viewport_size(PHONE)
    cells = [cell.bounding_box() for cell in page.locator("table.table td").all()]
    assert len({cell["x"] for cell in cells}) == 1 and cells[0]["width"] > 300
    cue = page.locator(".scroll-cue:visible")
    expect(cue).to_have_count(1)
    assert least_contrast(cue) >= 4.5 and least_contrast(page.locator(".column-name")) >= 4.5
    report = page.locator("iframe").bounding_box()
    assert report["width"] > 280 and report["height"] == 0.75 * PHONE["height"]


def check_the_report_follows_the_theme(page):
    report = page.frame_locator("iframe").locator("html")
    for theme in ("dark", "light"):
        page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
        expect(report).to_have_attribute("data-theme", theme)


# One test, so that only one of pytest's processes builds the specimen.
def test_a_book_with_an_address_and_a_little_of_everything(specimen, visit):
    check_buttons_and_install_notes(specimen)
    check_the_download_is_plain_markdown(specimen)
    for index in ("searchindex.js", "_static/sections.js"):
        words = (specimen / index).read_text(encoding="utf-8")
        assert "metric" in words.lower() and "zucchini" not in words
    with visit(specimen / "book/a.html") as page:
        check_tables_and_report_on_a_phone(page)
        check_the_report_follows_the_theme(page)


@pytest.mark.parametrize(
    ("configured", "server", "address", "provider"),
    [
        ("", "https://git.example.org", ADDRESS, "github"),
        ("", None, "https://github.com/owner/name", "github"),
        ("https://gitlab.com/our/book/", None, "https://gitlab.com/our/book", "gitlab"),
    ],
)
def test_the_address_is_the_configured_one_or_else_that_of_github_actions(
    configured, server, address, provider, monkeypatch
):
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/name")
    monkeypatch.delenv("GITHUB_SERVER_URL", raising=False)
    if server:
        monkeypatch.setenv("GITHUB_SERVER_URL", server)
    monkeypatch.syspath_prepend(ROOT / "book/_tools")
    extension = runpy.run_path(ROOT / "book/_tools/book_extension.py")
    options = {"repository_url": configured, "launch_buttons": {}}
    extension["link_to_repository"](None, SimpleNamespace(html_theme_options=options))
    assert (options["repository_url"], options["repository_provider"]) == (address, provider)
    assert options["launch_buttons"]["binderhub_url"]

    published = runpy.run_path(ROOT / "book/_tools/book_plain.py")["published_address"]
    config = SimpleNamespace(html_theme_options=options, html_baseurl="")
    on_pages = "https://owner.github.io/name" if "github.com" in address else ""
    assert published(SimpleNamespace(config=config)) == on_pages


def test_a_server_without_address_or_display_builds_figures_and_no_buttons(tmp_path):
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"
    assert build(tmp_path, [new_code_cell(plot)], MPLBACKEND="Agg").returncode == 0
    page = parsed(tmp_path / "_build/html/book/a.html")
    assert page.select(".cell_output img")
    assert page.select("a[href^=http]") == []
