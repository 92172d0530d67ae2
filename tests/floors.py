"""Prints the oldest release of each dependency that pyproject.toml allows, for `make test-floors`.

torch is excluded, and nothing listed requires it: another release would install gigabytes of CUDA.
"""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"


def list_minimum_versions():
    project = tomllib.loads(PYPROJECT.read_text())["project"]
    lines = list(project["dependencies"])
    for extra, requirements in project["optional-dependencies"].items():
        if extra != "dev":
            lines += requirements
    return [
        f"{requirement.name}=={bound.version}"
        for requirement in map(Requirement, lines)
        for bound in requirement.specifier
        if bound.operator == ">=" and requirement.name != "torch"
    ]


if __name__ == "__main__":
    print(*list_minimum_versions(), sep="\n")
