"""Sphinx's settings for the manual, which `make docs` builds without using the network."""

import sys
from pathlib import Path

import gibbscert

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "gibbscert"
release = gibbscert.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "command_options",
    "config_keys",
]
exclude_patterns = ["_build"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
smartquotes = False  # it would turn the -- of an option into a dash
highlight_language = "text"

napoleon_google_docstring = False
napoleon_use_ivar = True  # attributes are listed as parameters are
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types in words
default_role = "literal"  # a name in `backticks` is code, as in Markdown

html_theme = "furo"
html_title = "gibbscert"
html_show_copyright = False
