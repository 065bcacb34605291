import pytest
from support.machines import ONE_NODE

import neuromachine as nm


@pytest.mark.parametrize(("function", "place"), [("argmax", 1), ("argmin", 2)])
def test_the_first_of_equal_elements_wins(function, place):
    builder = nm.Builder(ONE_NODE.settings)
    code = builder.code()
    found = code.tensor((), "int32")
    code.store(found, code.winner(function, code.constant([3.0, 5, -1, 5, -1])))
    nm.collectives.collect(code, builder.output("found", (), "int32"), found)
    assert ONE_NODE.run(builder.image()).outputs["found"] == place
