"""The time of the shortest commands, relative to `python -c "import torch"`."""

import statistics
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from benchmarks.cases import print_table

IMPORT_TORCH = "import torch"
COMMANDS = (
    "info texas",
    "train texas --model gcn --epochs 1 --splits 1",
    "train texas --model gbdt --splits 1",
)
_ROUND_COUNT = 5


def time_python(arguments: list[str]) -> float:
    """Return the seconds of a new interpreter, in an empty working directory."""
    with TemporaryDirectory() as directory:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=directory, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    """Print medians over alternating rounds, after one round that fills the caches."""
    arguments = {IMPORT_TORCH: ["-c", IMPORT_TORCH]}
    arguments |= {command: ["-m", "gfsbench", *command.split()] for command in COMMANDS}
    _, *rounds = [
        {name: time_python(values) for name, values in arguments.items()}
        for _ in range(1 + _ROUND_COUNT)
    ]
    medians = {name: statistics.median(times[name] for times in rounds) for name in arguments}
    print_table(
        [
            {"command": name, "seconds": seconds, "ratio": seconds / medians[IMPORT_TORCH]}
            for name, seconds in medians.items()
        ]
    )


if __name__ == "__main__":
    main()
