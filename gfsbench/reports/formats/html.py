"""A self-contained HTML page, with its figures."""

import base64
import html

from tabulate import tabulate

from gfsbench.reports.tables.table import LINE_BREAK, Best, Bold, Image, SecondBest, Styles, Table

_STYLES: Styles = {Bold: "<b>{}</b>", Best: "<b>{}</b>", SecondBest: "<u>{}</u>"}
_PAGE_HEADER = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>gfsbench results</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em; }
table { border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums; }
th, td { padding: .25em .8em; text-align: left; white-space: nowrap; vertical-align: top; }
th { border-bottom: 1px solid; }
div { overflow-x: auto; }
img { max-width: min(100%, 75em); }
p { max-width: 50em; color: #555; }
</style>
"""


def format_html(sections: list[Table | Image]) -> str:
    """Return a page with a heading for each of `sections`. Images are embedded."""
    lines = []
    for section in sections:
        lines.append(f"<h2>{html.escape(section.title)}</h2>")
        lines += [_format_image(section)] if isinstance(section, Image) else _format_table(section)
    return _PAGE_HEADER + "\n".join(lines) + "\n</html>\n"


def _format_image(image: Image) -> str:
    source = f"data:image/png;base64,{base64.b64encode(image.png).decode()}"
    return f'<img alt="{html.escape(image.title)}" src="{source}">'


def _format_table(table: Table) -> list[str]:
    header, *rows = table.apply_styles(
        lambda text: html.escape(text).replace(LINE_BREAK, "<br>"), _STYLES
    )
    grid = tabulate(rows, header, tablefmt="unsafehtml", disable_numparse=True)
    summary = [f"<p><b>{html.escape(text)}</b></p>" for text in table.summary]
    notes = [f"<p>{html.escape(text)}</p>" for text in (*table.notes, table.legend) if text]
    return [*summary, f"<div>{grid}</div>", *notes]
