"""What both learned forecasters add to the kinematic forecast: a few curves over the leads, each with a weight.

A network that gives these weights does not depend on the horizon, so it can start from one trained elsewhere. It
works in the direction of the station's movement so far, in which rain speeds any slope up.
"""

from functools import cache

import numpy as np

from models.forecasters.frame import Frame
from models.state import Array

SHAPES = 7
SUMMARIES = 4
SUMMARY_LEAD = 12


@cache
def _rises(horizon: int) -> Array:
    """Curves that level off after about 0, 3, 12, 8 and 24 steps."""
    return 1 - np.exp(-np.arange(1, horizon + 1) / np.array([[1e-9], [3], [12], [8], [24]]))


def shapes(frame: Frame) -> Array:
    """(axes, shapes, horizon): an offset, two bends, three gains on the kinematic forecast, and the last days' path."""
    baseline, rises = frame.baseline[:, None], _rises(frame.baseline.shape[1])
    fixed = np.broadcast_to(rises[:3] * [[1], [2], [4]], (len(baseline), 3, baseline.shape[2]))
    own = np.concatenate([baseline * rises[[0, 3, 4]] / 2, frame.daily_path[:, None]], axis=1)
    return np.concatenate([fixed * frame.direction[:, None, None], own], axis=1)


def summary(frame: Frame) -> Array:
    """(axes, summaries): the kinematic forecast near and far, and how much the days repeat."""
    lead = min(SUMMARY_LEAD, frame.baseline.shape[1])
    ahead = frame.baseline[:, [0, lead - 1]] * [1, SUMMARY_LEAD / lead] * frame.direction[:, None]
    return np.column_stack(
        [np.arcsinh(ahead), frame.repetition, np.arcsinh(abs(frame.daily_path[:, :lead]).mean(axis=1))]
    )
