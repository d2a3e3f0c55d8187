"""The replay's verdict on a simulator, with its queues run in this process."""

import numpy as np
import pytest

from scanengine.batches.messages import Point, Success
from scanengine.batches.queue import BatchQueue, MemoryTable
from scanengine.batches.replay import SimulatorChanged, differ, pick_replays, replay
from scanengine.spectra.columns import Columns


def seeded(scale=1.0, stream=0):
    def simulate(point, stratum, batch):
        rng = np.random.default_rng([stream, point, stratum, batch])
        return scale * (1 + point + stratum) * rng.normal(1, 0.1, 6)

    return simulate


def unseeded(scale=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return lambda point, stratum, batch: scale * (1 + point + stratum) * rng.normal(1, 0.1, 6)


def judge(then, now, shape=(10, 2, 3), processor="a", shares_noise=False):
    """Return how many batches it took to accept `now`."""
    stored = {position: then(*position) for position in np.ndindex(shape)}
    points, done = [Point(index, {}) for index in range(shape[0])], np.ones(shape, bool)
    columns, count = Columns({"y": 2}, False), 0
    queue = BatchQueue("s", 0, points, (1,) * shape[1], done, lambda _: MemoryTable(), columns)
    for trial in replay(queue, stored.get, ["a"], shares_noise=shares_noise):
        trial.processors.add(processor)
        while position := trial.take():
            trial.succeed(Success(position, now(trial.points[position[0]].index, *position[1:]), 1))
            count += 1
    return count


def test_an_unchanged_simulator_costs_three_batches():
    assert judge(seeded(), seeded()) == 3
    assert judge(seeded(), seeded(1 + 1e-12)) == 3


def test_noise_that_points_share_is_not_taken_for_a_change():
    def sharing(stream):
        def simulate(point, stratum, batch):
            common, own = (
                np.random.default_rng([stream, batch, *key]) for key in ([], [1 + point])
            )
            return common.normal(1, 0.1, 6) + own.normal(0, 0.01, 6)

        return simulate

    def alarms(shares_noise):
        for seed in range(20):
            try:
                judge(sharing(seed), sharing(100 + seed), (30, 1, 10), "b", shares_noise)
            except SimulatorChanged:
                yield seed

    # A false alarm should come once in a thousand.
    assert not list(alarms(True))
    assert len(list(alarms(False))) > 2


def test_every_named_value_is_replayed():
    points = [Point(index, {"model": "uvwxy"[index % 5], "a": index}) for index in range(41)]
    picks = pick_replays(np.ones((41, 1, 1), bool), points)
    models = "".join(points[point].params["model"] for point, _, _ in picks)
    assert (models[:3], sorted(models[3:])) == ("uuu", ["v", "w", "x", "y"])


def test_the_smallest_change_of_a_simulator_that_repeats_is_refused():
    with pytest.raises(SimulatorChanged, match="gave other sums"):
        judge(seeded(), seeded(1.0001))


@pytest.mark.parametrize("shape", [(10, 2, 3), (2, 1, 2), (1, 1, 1)])
def test_other_random_numbers_pass_and_other_physics_does_not(shape):
    judge(unseeded(), unseeded(seed=1), shape)
    judge(seeded(), seeded(stream=1), shape, processor="b")
    with pytest.raises(SimulatorChanged, match="beyond their errors"):
        judge(unseeded(100), unseeded(seed=1), shape)
    with pytest.raises(SimulatorChanged, match="beyond their errors"):
        judge(seeded(100), seeded(stream=1), shape, processor="b")


def test_the_comparison_keeps_its_false_alarm_rate_and_sees_one_standard_deviation():
    """With heavy tails and bins that move together, 100 trials expect 0.1 false alarms."""
    rng = np.random.default_rng(3)

    def batches(*shape):
        return rng.pareto(1.5, (*shape, 1)) + 0.1 * rng.random((*shape, 4))

    assert sum(differ(batches(16), batches(16, 2)) for _ in range(100)) <= 1
    assert differ(rng.normal(1, 1, (16, 10)), rng.normal(0, 1, (16, 2, 10)))


def test_a_change_that_raises_some_points_and_lowers_the_others_is_refused():
    def line(slope, seed):
        rng = np.random.default_rng(seed)
        return lambda point, stratum, batch: 30 + slope * (point - 19.5) + rng.normal(0, 0.1, 6)

    judge(line(1, seed=0), line(1, seed=1), (40, 1, 2))
    with pytest.raises(SimulatorChanged, match="beyond their errors"):
        judge(line(1, seed=0), line(-1, seed=1), (40, 1, 2))
