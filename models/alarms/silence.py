"""When a source has been quiet for too long."""

from models.signal.cadence import Cadence

MISSED_READINGS = 5
FEWEST_STEPS = 3


def silence_limit_s(cadence: Cadence, step_s: int) -> float:
    return max(MISSED_READINGS * (cadence.usual_interval_s or step_s), FEWEST_STEPS * step_s)
