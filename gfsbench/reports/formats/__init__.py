"""Tables as text. Each format escapes every entry, so that no name is read as markup."""

from gfsbench.reports.formats.html import format_html
from gfsbench.reports.formats.latex import format_latex
from gfsbench.reports.formats.markdown import format_markdown

__all__ = ["format_html", "format_latex", "format_markdown"]
