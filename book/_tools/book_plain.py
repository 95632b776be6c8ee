"""Copies of the book's notebooks in plain Markdown, since Jupyter knows no MyST."""

import re
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import nbformat
from docutils import nodes
from nbformat import NotebookNode
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util import docname_join
from sphinx.util.nodes import split_explicit_title

FOLDING_TAGS = {"hide-input", "remove-input", "remove-cell"}

# An f-string doubles each brace, hence `\{+` and `\}+`.
ROLE = re.compile(r"\{+(?P<name>eq|numref|ref|doc|cite:\w+)\}+`(?P<target>[^`]+)`")
EQUATION = re.compile(r"\$\$(?P<tex>[^$]+?)(?P<gap>\s*)\$\$ *\((?P<label>[\w:-]+)\)")
TARGET = re.compile(r"^\([\w:-]+\)=\n", re.MULTILINE)
ADMONITION = re.compile(
    r"(?P<fence>:{3,})\{+(?P<kind>\w+)\}+ *(?P<title>[^\n]*)\n(?P<options>(?::\w+:[^\n]*\n)*)"
    r"(?P<body>.*?)^(?P=fence)(?!:)",
    re.MULTILINE | re.DOTALL,
)
LINK = re.compile(
    r"\[(?P<words>[^\[\]]+)\]"
    r"\((?=[\w/]+\.|#)((?P<page>[\w/]+)\.(ipynb|md))?(#(?P<slug>[\w-]+))?\)"
)
FOLD_TAG = re.compile(r"<details><summary>(?P<title>.*?)</summary>|</details>")


def published_address(app: Sphinx) -> str:
    """The site's address in `_config.yml`, or else its place on GitHub Pages, or else ""."""
    if app.config.html_baseurl:
        return app.config.html_baseurl.rstrip("/")
    repository = urlsplit(app.config.html_theme_options["repository_url"])
    if repository.netloc != "github.com":
        return ""
    owner, name = repository.path.strip("/").split("/")
    return f"https://{owner}.github.io/{name}"


def plain_box(box: re.Match[str]) -> str:
    title = box["title"] or box["kind"].capitalize()
    if "dropdown" in box["options"]:
        title = re.sub("`(.*?)`", r"<code>\1</code>", title)  # A summary is HTML, not Markdown.
        return f"<details><summary>{title}</summary>\n\n{box['body']}\n</details>\n"
    return f"\n***\n**{title}**\n\n{box['body']}\n***\n"


def without_long_folds(text: str) -> str:
    """Jupyter ends a fold with its cell. One that spans cells stays open, with its ends marked."""
    unpaired: list[re.Match[str]] = []
    for tag in FOLD_TAG.finditer(text):
        if not tag["title"] and unpaired and unpaired[-1]["title"]:
            unpaired.pop()
        else:
            unpaired.append(tag)
    for tag in reversed(unpaired):
        mark = f"***\n**Aside: {tag['title']}**" if tag["title"] else "*End of the aside.*\n\n***"
        text = f"{text[: tag.start()]}\n{mark}\n{text[tag.end() :]}"
    return text


@dataclass
class PlainCopy:
    """The copy of one page, for a folder that also holds the copies of `neighbours`."""

    app: Sphinx
    page: str
    neighbours: list[str]

    def notebook(self, note: str) -> NotebookNode:
        """The whole copy, which begins with `note`."""
        source = self.app.srcdir / f"{self.page}.ipynb"
        if not source.exists():  # Of a page written in Markdown, MyST-NB makes a notebook.
            source = self.app.outdir.parent / "jupyter_execute" / f"{self.page}.ipynb"
        notebook = nbformat.read(source, as_version=4)
        cells = [new for cell in notebook.cells for new in self.cells(cell)]
        notebook.cells = [nbformat.v4.new_markdown_cell(note, id="note"), *cells]
        return notebook

    def cells(self, cell: NotebookNode) -> list[NotebookNode]:
        """The cell, folded if the page folds it, and then its figure's caption, if it has one."""
        cell.source = self.markdown(cell.source, in_code=cell.cell_type == "code")
        for output in cell.get("outputs", []):
            printed = output.get("data", {}).get("text/markdown")
            if printed:
                output.data["text/markdown"] = self.markdown(printed)
        tags = cell.metadata.get("tags", [])
        if FOLDING_TAGS.intersection(tags):
            cell.metadata.jupyter = {"source_hidden": True, "outputs_hidden": "solution" in tags}
        figure = cell.metadata.get("mystnb", {}).get("figure", {})
        if "caption" not in figure:
            return [cell]
        number = f"**{self.role('numref', figure['name'])}** " if "name" in figure else ""
        caption = number + self.markdown(figure["caption"])
        return [cell, nbformat.v4.new_markdown_cell(caption, id=f"caption-{cell.id}")]

    def markdown(self, text: str, in_code: bool = False) -> str:
        """`text` without MyST's roles, labels and admonitions, and with no dead link."""

        def numbered(equation: re.Match[str]) -> str:
            tex = equation["tex"]
            gap = equation["gap"]
            number = self.role("eq", equation["label"])
            # In code, how to spell a backslash or a brace would depend on the kind of string.
            return f"$${tex}{gap}$$ {number}" if in_code else rf"$${tex} \tag*{{{number}}}{gap}$$"

        text = ROLE.sub(lambda role: self.role(role["name"], role["target"]), text)
        text = EQUATION.sub(numbered, text)
        text = TARGET.sub("", text)
        text = ADMONITION.sub(plain_box, text)
        text = LINK.sub(self.link, text)
        return without_long_folds(text)

    def role(self, name: str, target: str) -> str:
        """What the page shows for a role, such as "(1.3)" or "Chernoff (1959)"."""
        if name.startswith("cite:"):
            domain, kind = name.split(":")
        else:
            domain = "math" if name == "eq" else "std"
            kind = name
        has_title, title, target = split_explicit_title(target)
        link = self.app.env.get_domain(domain).resolve_xref(
            self.app.env,
            self.page,
            self.app.builder,
            kind,
            target,
            addnodes.pending_xref(refexplicit=has_title),
            nodes.inline(text=title),
        )
        # Sphinx has already warned of a target that does not exist.
        return title if link is None else link.astext()

    def link(self, link: re.Match[str]) -> str:
        """A link to a notebook at hand, or else to the published page, or else directions."""
        words = link["words"]
        page = docname_join(self.page, link["page"]) if link["page"] else self.page
        if page not in self.app.env.found_docs:  # Sphinx has already warned of this too.
            return words
        file = page.rpartition("/")[2]
        sections = self.app.env.metadata[page].get("myst_slugs", {})
        _, section, heading = sections.get(link["slug"], (None, "", ""))

        if page == self.page or page in self.neighbours:
            path = "" if page == self.page else f"{file}.ipynb"
            # Jupyter knows a section by its heading, with hyphens for spaces.
            fragment = f"#{quote(heading.replace(' ', '-'))}" if heading else ""
            return f"[{words}]({path}{fragment})"
        site = published_address(self.app)
        if site:
            fragment = f"#{section}" if section else ""
            return f"[{words}]({site}/{page}.html{fragment})"
        if file[:2].isdigit():
            number = file[:2].lstrip("0")
            return words if number in re.findall(r"\d+", words) else f"{words} (chapter {number})"
        return f"{words} (the book’s page “{self.app.env.titles[page].astext()}”)"
