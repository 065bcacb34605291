"""No whole number that a shipped program takes can exhaust the computer or escape as a crash."""

import pytest

import neuromachine as nm
from neuromachine.api.programs import load_program, shipped_programs

WHOLE_NUMBERS = [
    (program, name)
    for program in shipped_programs()
    for name, parameter in load_program(program).parameters.items()
    if type(parameter.default) is int
]


@pytest.mark.parametrize(("program", "name"), WHOLE_NUMBERS)
def test_an_enormous_parameter_is_refused_or_runs_out_of_time(program, name):
    machine = nm.Machine(topology="ring:2", settings={"host.preloaded": True})
    for value in (10**12, 10**30):
        with pytest.raises(nm.NeuromachineError):
            machine.run(program, params={name: value}, max_time="1us")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"layers": "100000,100000"}, "10,000,100,000 weights"),
        ({"layers": [1] * 20_000}, "20,000 layers"),
        ({"layers": "1000000,1", "samples": 10**7}, "samples would take 200,000.0 GB"),
    ],
)
def test_the_refusal_of_a_perceptron_gives_its_size(params, message):
    with pytest.raises(nm.InputError, match=message):
        nm.Machine().run("mlp", params=params)
