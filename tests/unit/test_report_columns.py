"""The report's columns give back every figure, however the input's blocks split them."""

import math
import pickle

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_hooks.diagnosis.groups.jobs import _compact, _GrowingColumn

# Each needs another type of column.
FIGURES = st.sampled_from([0, 7, 300, 70_000, 0.5, 1_790_000_001, 2**40 + 1, math.nan])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.lists(FIGURES, min_size=1, max_size=3), min_size=1, max_size=6))
def test_a_column_holds_each_figure_exactly_and_in_order(blocks):
    column = _GrowingColumn()
    for block in blocks:
        from_a_worker = pickle.loads(pickle.dumps(_compact("peak_kb", np.array(block, float)), protocol=5))
        column.extend(from_a_worker, len(block))
    np.testing.assert_array_equal(column.whole().astype(float), [figure for block in blocks for figure in block])
