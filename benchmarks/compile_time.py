"""Kernel compilation overhead of a short fit: with an empty cache, and for a new width."""

import os
import tempfile

from benchmarks.cases import log_row, print_table
from benchmarks.sweep_overhead import time_command


def time_short_fit(model: str, width: int, output_directory: str) -> float:
    options = ["--model", model, "--hidden", width, "--epochs", 50, "--splits", 1, "--force"]
    return time_command(
        "train", "minesweeper", *options, "--device", "cpu", "--out", output_directory
    )


def main() -> None:
    time_command("download", "minesweeper")
    rows = []
    for model in ("gcn", "gt"):
        with tempfile.TemporaryDirectory() as directory:
            os.environ["NUMBA_CACHE_DIR"] = directory  # empty, as after installing
            cold, warm = time_short_fit(model, 64, directory), time_short_fit(model, 64, directory)
            new_width_cold, new_width_warm = (
                time_short_fit(model, 56, directory),
                time_short_fit(model, 56, directory),
            )
        ratios = {
            "empty cache ÷ warm": cold / warm,
            "new width ÷ warm": new_width_cold / new_width_warm,
        }
        rows.append({"model": model, "warm, s": warm} | ratios)
        log_row(rows[-1])
    print_table(rows)


if __name__ == "__main__":
    main()
