"""Sphinx's settings for `make docs`.

The source folder is the whole repository, so that every relative link works both on the site and
in a clone. The README is the front page, and its table of pages becomes the site's menu.
"""

import re
import shutil
from importlib.metadata import version as installed_version
from pathlib import Path

project = "scanengine"
release = installed_version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "examples/*/README.md"]
exclude_patterns = [".*", "build", "demo", "**/data", "**/*.zarr*"]
myst_heading_anchors = 4

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
html_copy_source = False


def add_menu(app, page, source):
    if page != root_doc:
        return
    table = source[0].partition("\n## Manual\n")[2].partition("\n## ")[0]
    for caption, links in re.findall(r"^\| (.+?) \| (.*\]\(.*) \|$", table, re.M):
        entries = "\n".join(map("{0[0]} <{0[1]}>".format, re.findall(r"\[(.+?)\]\((.+?)\)", links)))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def name_files(app, page, source):
    """Show the name of a sample that is marked `file=NAME` as its caption."""
    block = r"```{code-block} \1\n:caption: \2\n"
    source[0] = re.sub(r"^```(\w+) file=(\S+)$", block, source[0], flags=re.M)


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_menu)
    app.connect("source-read", name_files)
    app.connect("build-finished", add_index)
