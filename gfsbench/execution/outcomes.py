"""What a job returns: a result of the requested type, or a `RunFailure`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from gfsbench.estimators.result import HeldOutOutputs, ModelArtifact, NodeEmbeddings
from gfsbench.experiments.runs import PartialResult
from gfsbench.results.columns import OUTCOME_COLUMNS
from gfsbench.results.curve import Curve


@dataclass(frozen=True)
class RunResult:
    """The scores of a finished fit.

    Attributes:
        val: The validation score in the run's metric.
        test: The test score in the same metric.
        seconds: The duration of the fit.
        precision: The arithmetic that it used.
        metadata: The other `OUTCOME_COLUMNS` columns of runs.csv, which execution only stores.
        curve: The training curve. None for a result that is read from runs.csv.
        held_out: The outputs of a fit that was trained with `Config.stores_predictions`.
    """

    val: float
    test: float
    seconds: float = 0.0
    precision: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    curve: Curve | None = None
    held_out: HeldOutOutputs | None = None

    @classmethod
    def from_row(cls, row: Mapping[str, str]) -> Self:
        """Parse a row of runs.csv whose status is `ok`."""
        metadata = {column: row[column] for column in OUTCOME_COLUMNS}
        val, test = float(row["val"]), float(row["test"])
        return cls(val, test, float(row["seconds"] or 0), row["precision"], metadata)

    def to_columns(self) -> dict[str, Any]:
        scores = {"val": self.val, "test": self.test, "seconds": self.seconds}
        return {**self.metadata, **scores, "precision": self.precision, "status": "ok"}


@dataclass(frozen=True)
class RunFailure:
    """Why a job failed.

    Attributes:
        error_code: A stable identifier of the cause, such as `time_limit`.
        reason: A one-line message.
        is_code_error: Whether the code raised an error, as opposed to divergence or a resource
            limit.
        precision: As in `RunResult`; empty if the job did not start.
        metadata: As in `RunResult`.
    """

    error_code: str
    reason: str
    is_code_error: bool = False
    precision: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def to_columns(self) -> dict[str, Any]:
        error = {"error_code": self.error_code, "reason": self.reason}
        return {**self.metadata, **error, "precision": self.precision, "status": "failed"}


class ProbeTimings(NamedTuple):
    """Measurements of a fit of a few epochs."""

    epoch_seconds: float
    setup_seconds: float  # everything but the epochs


RunOutcome = RunResult | RunFailure
PartialOutcome = PartialResult | RunFailure
JobResult = RunResult | PartialResult | ProbeTimings | ModelArtifact | NodeEmbeddings
