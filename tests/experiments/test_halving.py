"""`strategy.method: halving`, with fake learning curves and with real fits."""

import math
import pickle
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from gfsbench.errors import TrainingPausedError
from gfsbench.execution.outcomes import RunFailure, RunResult
from gfsbench.execution.slurm.job_array import Shard, partition_into_shards
from gfsbench.execution.sweep import Sweep
from gfsbench.execution.workers.partial_run import build_partial_result
from gfsbench.experiments.options import Slurm
from gfsbench.experiments.runs import PartialResult, PauseWindow
from gfsbench.experiments.suite import make_suite
from gfsbench.reports.budget import compute_budget
from gfsbench.results.cells import read_results
from gfsbench.results.store import Store
from tests.errors import raises_input_error
from tests.pools import InProcessPool
from tests.sweeps import (
    SCORES,
    count_stored_runs,
    make_suite_content,
    plan_sweep,
    read_runs,
    run_sweep,
    start_sweep_process,
    wait_until,
    write_suite,
)

DROPOUTS = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
LONG_FIT = {"epochs": 400, "patience": "none", "nodes": 400}  # 100 validation nodes


def plan_halving(directory, defaults=LONG_FIT, only=None, force=False, strategy=None, **sections):
    sections = {"grid": {"model": "gcn"}, "search": {"dropout": DROPOUTS}} | sections
    strategy = {"method": "halving"} | (strategy or {})
    suite = make_suite(make_suite_content(defaults, strategy=strategy, **sections))
    return Sweep.plan(suite, directory, only, force=force)


def score_by_dropout(settings, split, epoch):
    """Return a validation score that peaks at dropout 0.1 on split 0, and at 0.6 on split 1."""
    return 80 - 10 * abs(settings.dropout - (0.1, 0.6)[split]) - 10 / epoch


class FakePool(InProcessPool):
    """Scores runs by `get_val(settings, split, epoch)`, and finishes them in a random order."""

    def __init__(self, get_val=score_by_dropout, slot_count=1, max_run_count=None):
        super().__init__()
        self._get_val, self._slot_count = get_val, slot_count
        self._max_run_count, self._rng = max_run_count, random.Random(slot_count)
        self.max_checkpoint_count = 0

    def start(self, run, *, is_single_run=False):
        if len(self.trained_runs) == self._max_run_count:
            raise KeyboardInterrupt
        return len(self._finished) < self._slot_count and super().start(run)

    def wait(self, timeout_seconds):
        self._rng.shuffle(self._finished)
        return super().wait(timeout_seconds)

    def run_alone(self, run, result_type, thread_count=None):
        self.trained_runs.append(run)
        settings = run.config.settings
        epoch = run.pause.max_epoch if run.pause else settings.epochs
        if (val := self._get_val(settings, run.split, epoch)) is None:
            return RunFailure("non_finite", "fake failure")
        if not run.is_partial:
            return RunResult(val, 100 - val, seconds=epoch)
        run.checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
        run.checkpoint_path.touch()
        checkpoint_count = len(list(run.checkpoint_path.parent.glob("*.checkpoint")))
        self.max_checkpoint_count = max(self.max_checkpoint_count, checkpoint_count)
        return PartialResult(val, self._get_val(settings, run.split, epoch / 2), epoch, epoch)


def count_by_pause_epoch(runs):
    return Counter(run.pause and run.pause.max_epoch for run in runs)


def read_cell(directory):
    (results,) = read_results([directory])
    (cell,) = results.cells
    return cell


def get_choices(directory, key="dropout"):
    choices = read_cell(directory).chosen_by_split
    return {split: float(values[key]) for split, values in choices.items()}


def test_each_split_prunes_by_its_own_scores(tmp_path):
    pool = FakePool()
    summary = plan_halving(tmp_path).run(pool)
    assert get_choices(tmp_path) == {0: 0.1, 1: 0.6}
    assert count_by_pause_epoch(pool.trained_runs) == {40: 16, 80: 6, None: 2}
    assert (summary.trained_count, summary.pruned_count, summary.pending_count) == (2, 14, 0)
    assert len(read_runs(tmp_path / "s")) == 2
    cell = read_cell(tmp_path)
    assert not cell.is_searching
    assert cell.remaining_run_count == 0
    assert compute_budget(cell).search_seconds == 2 * (5 * 40 + 2 * 80 + 400)
    assert pool.max_checkpoint_count == len(DROPOUTS)  # one split at a time
    assert not list(tmp_path.glob("s/pending/*"))


@pytest.mark.parametrize(("slot_count", "interrupt_count"), [(1, 5), (3, 13), (32, 23)])
def test_interrupted_search_resumes_to_same_runs(tmp_path, slot_count, interrupt_count):
    def get_tied_score(settings, split, epoch):
        return random.Random(f"{settings.dropout} {split} {epoch}").randrange(3)

    plan_halving(tmp_path / "expected").run(uninterrupted := FakePool(get_tied_score))
    full_run_count = len(uninterrupted.trained_runs)
    with pytest.raises(KeyboardInterrupt):
        plan_halving(tmp_path / "actual").run(FakePool(get_tied_score, slot_count, interrupt_count))
    assert read_cell(tmp_path / "actual").is_searching
    pool = FakePool(get_tied_score, slot_count)
    plan_halving(tmp_path / "actual").run(pool)
    assert len(pool.trained_runs) <= full_run_count - interrupt_count + slot_count
    assert read_runs(tmp_path / "actual/s").index.equals(read_runs(tmp_path / "expected/s").index)
    assert get_choices(tmp_path / "actual") == get_choices(tmp_path / "expected")
    assert not list(tmp_path.glob("actual/s/pending/*"))
    assert plan_halving(tmp_path / "actual").build_queue().pending_count == 0
    assert plan_halving(tmp_path / "actual", force=True).build_queue().pending_count == 16


@pytest.mark.parametrize("choose", ["split", "mean"])
def test_stored_run_of_pruned_candidate_is_not_selected(tmp_path, choose):
    def get_val(settings, split, epoch):
        return 99 if epoch == 400 and settings.dropout == 0.7 else 50 - settings.dropout

    plan_halving(tmp_path, strategy={"method": "random", "choose": choose}).run(FakePool(get_val))
    assert get_choices(tmp_path) == {0: 0.7, 1: 0.7}
    summary = plan_halving(tmp_path, strategy={"choose": choose}).run(FakePool(get_val))
    assert get_choices(tmp_path) == {0: 0, 1: 0}
    assert (summary.trained_count, summary.reused_count) == (0, 2)


def test_searched_splits_and_seeds_share_one_bracket(tmp_path):
    sweep = plan_halving(tmp_path, strategy={"splits": 1}, seeds=2)
    assert sweep.build_queue().pending_count == 2 * (8 + 1)
    summary = sweep.run(FakePool())
    assert (summary.trained_count, summary.pruned_count, summary.pending_count) == (4, 14, 0)
    assert get_choices(tmp_path) == {0: 0.1, 1: 0.1}
    assert len(read_cell(tmp_path).scores) == 4


def test_failed_candidates_are_recorded_and_replaced(tmp_path):
    def get_val(settings, split, epoch):
        has_diverged = settings.dropout == 0.7 or (epoch == 400 and settings.dropout < 0.3)
        return None if has_diverged else 50 - settings.dropout

    summary = plan_halving(tmp_path, splits=1).run(FakePool(get_val))
    assert get_choices(tmp_path) == {0: 0.3}
    assert (summary.failed_count, summary.trained_count, summary.pruned_count) == (4, 1, 3)
    assert plan_halving(tmp_path, splits=1).build_queue(retry=False).pending_count == 0


def test_lower_is_better_metric_prunes_highest_errors(tmp_path):
    def get_error(settings, split, epoch):
        return 100 - score_by_dropout(settings, split, epoch)

    rng = np.random.default_rng(0)
    arrays = {"node_features": rng.normal(size=(80, 3)), "node_labels": rng.normal(size=80)}
    np.savez("regression.npz", edges=rng.integers(80, size=(200, 2)), **arrays)
    defaults = LONG_FIT | {"dataset": "regression.npz", "metric": "rmse"}
    plan_halving(tmp_path, defaults).run(FakePool(get_error))
    assert get_choices(tmp_path) == {0: 0.1, 1: 0.6}


@pytest.mark.parametrize(("gain", "expected"), [(0.4, (1, 0.0)), (0.6, (2, 0.1))])
def test_runner_up_is_finalist_only_if_its_gain_can_overtake_leader(tmp_path, gain, expected):
    def get_val(settings, split, epoch):
        if settings.dropout != 0.1:
            return 80 - 10 * settings.dropout
        return 79 + gain * math.log2(epoch / 80)  # 1 point behind at the last rung, epoch 80

    summary = plan_halving(tmp_path, splits=1).run(FakePool(get_val))
    assert (summary.trained_count, get_choices(tmp_path)[0]) == expected


def test_low_learning_rate_survives_if_it_ends_best(tmp_path):
    def get_val(settings, split, epoch):
        final_score = 70 - 3 * math.log10(settings.lr) - settings.dropout
        return 25 + (final_score - 25) * (1 - math.exp(-30 * settings.lr * epoch))

    search = {"lr": [3e-2, 1e-2, 3e-3, 1e-3], "dropout": [0.0, 0.2, 0.4, 0.6]}
    plan_halving(tmp_path, search=search, splits=1).run(FakePool(get_val))
    assert get_choices(tmp_path, "lr") == {0: 1e-3}


@pytest.mark.parametrize(
    ("losses", "val_scores", "expected"),
    [
        ([1, 0.4] * 10, [1, 2] + [0] * 18, (6, 2, 2)),  # the plateau is before `min_epoch`
        ([1, 0.4] * 10, [*range(1, 9), *[0] * 4, *[99] * 8], (10, 8, 5)),
        ([1] * 11 + [0.4] * 9, [1] * 20, (12, 1, 1)),  # it starts to learn late
        ([1, 0.4] * 10, list(range(1, 21)), (15, 15, 8)),  # it improves past `max_epoch`
        ([1] * 4, [1, 3, 2, 2], (4, 3, 3)),  # it has stopped early
    ],
)
def test_partial_run_is_scored_at_first_plateau(tmp_path, losses, val_scores, expected):
    run = plan_halving(tmp_path).build_queue().peek()._replace(pause=PauseWindow(6, 15))
    result = build_partial_result(run, TrainingPausedError(losses, val_scores, 0), "float32")
    assert (result.pause_epoch, result.val, result.midpoint_val) == expected


@pytest.mark.parametrize(
    ("model", "changes"),
    [("gcn", {"warmup_epochs": 100}), ("polynormer", {"local_fraction": 0.25})],
)
def test_rungs_start_after_warmup(tmp_path, model, changes):
    queue = plan_halving(tmp_path, LONG_FIT | changes, grid={"model": model}).build_queue()
    assert count_by_pause_epoch(queue.list_pending_fits()) == {140: 16, 180: 6, None: 2}


def test_split_filter_keeps_other_splits(tmp_path):
    for split, force in [(1, False), (0, False), (0, True)]:
        pool = FakePool()
        plan_halving(tmp_path, only={"split": [split]}, force=force).run(pool)
        assert {run.split for run in pool.trained_runs} == {split}
    assert get_choices(tmp_path) == {0: 0.1, 1: 0.6}
    with raises_input_error("filter_breaks_search"):
        plan_halving(tmp_path, only={"dropout": [0.1]})
    with raises_input_error("filter_breaks_search"):
        plan_halving(tmp_path, only={"split": [0]}, strategy={"choose": "mean"})


def test_slurm_shard_holds_one_split_and_estimate_covers_all_rungs(tmp_path):
    sweep = plan_halving(tmp_path)
    queue = sweep.build_queue()
    assert count_by_pause_epoch(queue.list_pending_fits()) == {40: 16, 80: 6, None: 2}
    shards = partition_into_shards(Shard(tmp_path, Slurm(), "", None), queue, 10)
    assert [len(pickle.loads(pickle.dumps(shard)).searches) for shard in shards] == [1, 1]
    assert not any(shard.runs for shard in shards)


@pytest.mark.parametrize("model", ["gbdt", "correct-smooth"])
def test_model_without_comparable_epochs_trains_every_candidate(tmp_path, model):
    key = "shrinkage" if model == "gbdt" else "spread"
    content = {"name": "s", "splits": 1, "grid": {"dataset": "synthetic", "model": model}}
    content |= {"search": {key: [0.1, 0.2, 0.3, 0.4]}, "strategy": {"method": "halving"}}
    runs = Sweep.plan(make_suite(content), tmp_path).build_queue().list_pending_fits()
    assert count_by_pause_epoch(runs) == {None: 4}


def test_finalists_have_scores_and_ids_of_plain_runs(tmp_path):
    sections = {"splits": 1, "grid": {"model": "gcn"}, "search": {"dropout": DROPOUTS[:5]}}
    plan_sweep(tmp_path / "plain", {"epochs": 20}, **sections).run(InProcessPool())
    plan_halving(tmp_path / "halving", {"epochs": 20}, **sections).run(InProcessPool())
    finalists, plain_runs = read_runs(tmp_path / "halving/s"), read_runs(tmp_path / "plain/s")
    assert len(finalists) == 2  # on a small validation set
    assert finalists[SCORES].equals(plain_runs.loc[finalists.index, SCORES])


@pytest.mark.slow
def test_killed_sweep_resumes_to_same_runs_with_other_worker_count():
    sections = {"grid": {"model": "gcn"}, "search": {"dropout": DROPOUTS}}
    write_suite({"epochs": 200}, strategy={"method": "halving"}, **sections)
    process = start_sweep_process("--jobs", "2", "--device", "cpu")
    wait_until(lambda: len(Store(Path("results/s")).partial_runs.read_rows()) >= 5)
    process.kill()
    process.wait()
    assert count_stored_runs() < 2
    run_sweep(jobs=1)
    run_sweep(out="expected", jobs=2)
    assert read_runs()[SCORES].equals(read_runs("expected/s")[SCORES])
    assert not list(Path("results/s/pending").glob("*.checkpoint"))
