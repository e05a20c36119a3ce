"""Settings of the site that `make docs` builds."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))

project = "envcore"
extensions = ["env_pages", "myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", "envcore", False
html_static_path, html_css_files = ["style"], ["site.css"]
myst_heading_anchors = 3
default_role = "code"  # docstrings quote code as Markdown does
autodoc_member_order = "bysource"
autodoc_typehints, autodoc_inherit_docstrings, autodoc_preserve_defaults = "none", False, True
napoleon_use_ivar, napoleon_use_rtype = True, False
toc_object_entries_show_parents, add_module_names = "hide", False
