import os
from pathlib import Path

import pytest

import neuromachine as nm
from fuzz import assembler, interpreter
from fuzz.campaign import READERS, inputs_per_case, run
from neuromachine.ext import coprocessor, engine
from neuromachine.isa.assembler import assemble

INPUTS = 3000


@pytest.mark.parametrize("reader", READERS)
def test_mutated_inputs_are_accepted_or_refused(reader, tmp_path):
    outcomes, faults = run(reader, range(INPUTS // inputs_per_case(reader)), tmp_path)
    assert not faults
    assert outcomes["accepted"] > INPUTS / 20  # Or they would test only the first check.


@pytest.mark.parametrize(("start", "text"), assembler.PROGRAMS)
def test_the_assemblers_seeds_are_sound(start, text):
    image = assemble(start + text)
    assert image.sections or image.host


@pytest.mark.parametrize("text", interpreter.PROGRAMS[:-1])
def test_the_interpreters_seeds_run_to_their_end(text):
    assert nm.Machine(topology="ring:2").run(assemble(text)).phases.solve_ps > 0


@pytest.mark.skipif("NEUROMACHINE_CHECKED" not in os.environ, reason="for `make test-checked`")
def test_the_checked_build_is_the_one_under_test():
    for module in (coprocessor, engine):
        assert b"__asan_report_load" in Path(module.__file__).read_bytes()


def test_a_shown_type_is_not_handed_to_numpys_parser():
    with pytest.raises(nm.InputError, match="unknown type 'bool,,'"):
        assemble('.host\n.output o: int8[2].shown_as("bool,,")')
