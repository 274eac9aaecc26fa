"""A device computes, from a task, what the same query computes on a held table."""

import numpy as np
import pytest

from tests.surveys import MODELS, model_people, model_rounds
from veilstat_core.devices.task import Task


@pytest.mark.parametrize("number", range(len(MODELS)))
def test_every_round_of_a_fit_says_its_query(number):
    rows, records = model_people()
    assert len(model_rounds(number)) > 2
    for channel, sent in model_rounds(number):
        task = Task.model_validate_json(sent.model_dump_json())
        found, held = np.array([task.input_for(record) for record in records[:25]]), channel.inputs(rows)[:25]
        # A row that lies on the edge of a bin, or on a kink, may be rounded to either side.
        assert np.isclose(found, held, atol=1e-5).all(axis=1).mean() >= 0.9, task.function
