from pathlib import Path
from typing import Annotated

import typer

from gfsbench.cli.common import print_table


def command(
    name: Annotated[
        str | None,
        typer.Argument(help="A model, a selector, or a plug-in as module:Class."),
    ] = None,
) -> None:
    """List the models and selectors, or the hyperparameters and defaults of NAME."""
    from gfsbench.config import listing
    from gfsbench.plugins import loading

    loading.add_search_path(Path())
    if name:
        title, rows = listing.describe_settings(name)
        print_table(title, ["setting", "default", "description"], rows)
        return
    print_table("Models", ["name", "description"], listing.list_models())
    print_table("\nSelectors", ["name", "description"], listing.list_selectors())
