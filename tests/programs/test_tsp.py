import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm
from neuromachine.cli.status import exit_status

TEN_CITIES = np.array(
    [
        [0.4000, 0.2439, 0.1707, 0.2293, 0.5171, 0.8732, 0.6878, 0.8488, 0.6683, 0.6195],
        [0.4439, 0.1463, 0.2293, 0.7610, 0.9414, 0.6536, 0.5219, 0.3609, 0.2536, 0.2634],
    ]
).T
OPTIMUM = 2.690671
by_either_method = pytest.mark.parametrize("method", ["tank", "boltzmann"])


def solve(machine, cities, **params):
    """The valid restarts' lengths, once the tour has proved to be the shortest of them."""
    outputs = machine.run("tsp", cities, params).outputs
    tour, lengths = outputs["tour"], outputs["lengths"]
    assert sorted(tour) == list(range(len(cities)))
    length = np.linalg.norm(cities[tour] - cities[np.roll(tour, 1)], axis=1).sum()
    assert length == pytest.approx(lengths.min(), rel=1e-5)
    return lengths[np.isfinite(lengths)]


def test_tank_on_ten_cities():
    lengths = solve(nm.Machine(topology="ring:3"), TEN_CITIES, method="tank", restarts=100)
    assert len(lengths) >= 80
    assert lengths.mean() < 4.1
    assert lengths.min() >= 2.6906


def test_boltzmann_on_ten_cities():
    lengths = solve(nm.Machine(topology="ring:3"), TEN_CITIES, method="boltzmann", restarts=100)
    assert len(lengths) >= 95
    assert lengths.mean() < 1.3 * OPTIMUM
    assert lengths.min() >= 2.6906


@on_any_machine
@by_either_method
def test_the_best_restart_of_any_node_is_kept(machine, method):
    steps = {"tank": 2000, "boltzmann": 100}[method]
    assert len(set(solve(machine, TEN_CITIES[:7], method=method, restarts=7, steps=steps))) > 1


@by_either_method
@pytest.mark.parametrize(
    "cities",
    [
        pytest.param(TEN_CITIES[:3], id="triangle"),
        pytest.param(TEN_CITIES[:6] * 5000 + 300, id="large"),
        pytest.param(TEN_CITIES[:6] / 5000, id="small"),
        pytest.param(np.vstack([TEN_CITIES[:6], [50, 0]]), id="outlier"),
        pytest.param(np.ones((4, 2)), id="coinciding"),
    ],
)
def test_most_restarts_are_valid_on_any_map(method, cities):
    assert len(solve(ONE_NODE, cities, method=method, restarts=10)) > 5


@pytest.mark.slow
@by_either_method
def test_thirty_cities_get_a_tour_much_better_than_chance(method):
    cities = np.random.default_rng(0).random((30, 2))
    by_chance = 30 * np.linalg.norm(cities[:, None] - cities, axis=2).mean()
    assert solve(ONE_NODE, cities, method=method, restarts=16).min() < 0.75 * by_chance


@by_either_method
def test_without_a_valid_tour_it_fails_and_writes_nothing(method, tmp_path, capsys):
    params = [f"--param={each}" for each in (f"method={method}", "steps=1", "restarts=2")]
    assert exit_status(["run", "tsp", *params, "--output", str(tmp_path / "tour.npz")]) == 1
    assert "no restart found a valid tour" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("cities", "message"), [(np.ones((2, 2)), "at least 3"), (np.ones((4, 3)), r"needs \(n, 2\)")]
)
def test_bad_cities_are_refused(cities, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("tsp", cities)
