"""What the book's build needs beyond `_config.yml`."""

import os
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import book_downloads
import book_lab
import book_search
from docutils import nodes
from jupyter_client import KernelManager
from sphinx.application import Sphinx
from sphinxcontrib.bibtex.plugin import register_plugin
from sphinxcontrib.bibtex.style.referencing import BracketStyle
from sphinxcontrib.bibtex.style.referencing.author_year import AuthorYearReferenceStyle

# Each script uses those before it.
PLAYGROUND = [
    "claims",
    "bound",
    "dual",
    "run",
    "dsr",
    "words",
    "scenes",
    "drawing",
    "plane",
    "bars",
    "playground",
]


def prepare_kernels() -> None:
    """The notebooks' kernels inherit this process's environment."""
    os.environ["CBAI_STATIC_SLIDERS"] = "1"
    os.environ["CBAI_QUIET"] = "1"
    # Any backend but the kernel's own drops the figures in silence.
    os.environ.pop("MPLBACKEND", None)
    # Kernels warn about unencrypted connections, and MyST-NB has no setting for this.
    if hasattr(KernelManager, "transport_encryption"):
        KernelManager.transport_encryption.default_value = "auto"


def read_two_at_a_time(app: Sphinx, env: Any, pages: list[str]) -> None:
    """Reading a notebook runs it, and Jupyter Book has no option for Sphinx's `--jobs`."""
    app.parallel = 2
    # These two do nothing while pages are read, but do not declare it.
    for name in ("sphinx-mathjax-offline", "sphinx_multitoc_numbering"):
        app.extensions[name].parallel_read_safe = True
    # Each process gets a stretch of this list, in which all the chapters come first.
    pages[:] = pages[::2] + pages[1::2]


def repository_address(configured: str) -> str:
    """The address in `_config.yml`, or else the one that GitHub Actions gives, or else ""."""
    if configured:
        return configured.rstrip("/").removesuffix(".git")
    name = os.environ.get("GITHUB_REPOSITORY")
    if name:
        return f"{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/{name}"
    return ""


def link_to_repository(app: Sphinx, config: Any) -> None:
    options = config.html_theme_options
    address = repository_address(options["repository_url"])
    if address:
        provider = "gitlab" if "gitlab" in urlsplit(address).netloc else "github"
        options.update(repository_url=address, repository_provider=provider)
        options.update(use_repository_button=True, use_issues_button=True)
        options["launch_buttons"]["binderhub_url"] = "https://mybinder.org"


def label_solutions(app: Sphinx, page: nodes.document) -> None:
    for cell in page.findall(nodes.container):
        if "tag_solution" in cell["classes"]:
            cell["prompt_show"] = "Show the solution"
            cell["prompt_hide"] = "Hide the solution"


def keep_punctuation_with_formulas(app: Sphinx, page: nodes.document, name: str) -> None:
    """A browser would break the line between a formula and its full stop. See `book.css`."""
    for formula in list(page.findall(nodes.math)):
        following = formula.next_node(descend=False, siblings=True)
        if not isinstance(following, nodes.Text):
            continue
        punctuation = re.match(r"[.,;:?!)]+", following)
        if punctuation:
            together = nodes.inline("", "", formula.deepcopy(), classes=["punctuated"])
            together += nodes.Text(punctuation.group())
            rest = nodes.Text(following[punctuation.end() :])
            siblings = formula.parent
            at = siblings.index(formula)
            siblings[at : at + 2] = [together, rest]


def load_playground(app: Sphinx, name: str, template: str, context: Any, page: Any) -> None:
    """Only a page with a cell tagged `playground-...` loads the live figure."""
    if "tag_playground-" in context.get("body", ""):
        app.add_css_file("playground/playground.css")
        for script in PLAYGROUND:
            app.add_js_file(f"playground/{script}.js", loading_method="defer")


def import_in_examples(
    app: Sphinx, kind: str, name: str, documented: Any, options: Any, lines: list[str]
) -> None:
    """The tests hand these names to a docstring's example; a reader who copies it has neither."""
    code = [line for line in lines if line.lstrip().startswith((">>>", "..."))]
    if code:
        imports = ["import cbai"]
        if any("np." in line for line in code):
            imports.insert(0, "import numpy as np")
        first = lines.index(code[0])
        indent = code[0].partition(">>>")[0]
        lines[first:first] = [f"{indent}>>> {statement}" for statement in imports]


@dataclass
class RoundCitations(AuthorYearReferenceStyle):
    """Chernoff (1959), and (Chernoff, 1959; Elfving, 1952)."""

    bracket_textual: BracketStyle = field(default_factory=lambda: BracketStyle("(", ")"))
    bracket_parenthetical: BracketStyle = field(
        default_factory=lambda: BracketStyle("(", ")", sep="; ")
    )


def setup(app: Sphinx) -> dict[str, bool]:
    prepare_kernels()
    app.connect("config-inited", link_to_repository)
    app.connect("env-before-read-docs", read_two_at_a_time)
    app.connect("autodoc-process-docstring", import_in_examples)
    app.connect("doctree-read", label_solutions)
    app.connect("doctree-resolved", keep_punctuation_with_formulas)
    app.connect("html-page-context", load_playground)
    app.connect("build-finished", book_downloads.prepare_downloads)

    app.add_builder(book_lab.LabBuilder)
    # The theme adds its buttons at priority 501.
    app.connect("html-page-context", book_lab.launch_the_copy, priority=502)

    app.add_search_language(book_search.PhraseSearch)
    app.connect("html-collect-pages", book_search.write_sections)
    app.connect("html-page-context", book_search.load_ranking)

    register_plugin("sphinxcontrib.bibtex.style.referencing", "round", RoundCitations)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
