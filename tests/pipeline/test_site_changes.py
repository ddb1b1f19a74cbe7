"""A site file that changes between two runs."""

from dataclasses import replace

import pytest

from streams.pipeline.site import Pipeline
from tests.pipeline.sites import TWO_STATIONS, eventful, of, restarted, run, site_of

READINGS = eventful(0)
LIMIT = '[[limits]]\nlevel = "danger"\nspeed_mm_per_day = 4\nover = "6h"\n'
CHANGES = {
    "new station": site_of(TWO_STATIONS + '[stations.new]\ndisplacement = "new"'),
    "station removed": site_of(TWO_STATIONS.replace('[stations.gnss]\neast = "east"\nnorth = "north"', "")),
    "new driver": site_of(TWO_STATIONS + '[drivers.air]\nkind = "temperature"\ncolumn = "air"'),
    "driver changed": site_of(TWO_STATIONS.replace('"rain"\ncolumn', '"snowmelt"\ncolumn')),
    "driver removed": site_of(TWO_STATIONS.partition("[drivers")[0]),
    "new limit": site_of(TWO_STATIONS + LIMIT),
    "longer horizon": replace(site_of(), horizon=9),
    "shorter horizon": replace(site_of(), horizon=2),
    "new step": site_of(step="2h"),
}


@pytest.fixture(scope="module")
def before():
    run(pipeline := Pipeline(site_of()), READINGS[:-15])
    return pipeline


def after(pipeline, site):
    return run(restarted(pipeline, site), [each for each in READINGS[-15:] if each.source in site.sources])


@pytest.mark.parametrize("change", CHANGES)
def test_the_filter_and_the_standing_alarms_are_kept(before, change):
    changed, unchanged = after(before, CHANGES[change]), after(before, site_of())
    ours, theirs = (
        [check["axes"]["displacement"]["filtered"] for check in of(each, "checks", station="crack")]
        for each in (changed, unchanged)
    )
    assert ours == theirs
    assert restarted(before, CHANGES[change]).snapshot()["station/crack"]["log"]["alarms"]["latches"]["speed"]["level"]
    assert not of(changed, "alarms", level="normal", category="ground")


@pytest.mark.parametrize("change", [name for name in CHANGES if name != "new step"])
def test_the_forecasters_keep_what_they_learned(before, change):
    ours, theirs = (
        of(after(before, site), "forecasts", station="crack")[0]["axes"]["displacement"]
        for site in (CHANGES[change], site_of())
    )
    assert len(ours["mean"]) == CHANGES[change].horizon
    # With another horizon, the forecasts that were awaiting their outcomes go unscored.
    slack = "horizon" in change
    assert ours["mean"][:2] == pytest.approx(theirs["mean"][:2], rel=0.02 * slack)
    assert ours["high"][0] - ours["low"][0] == pytest.approx(theirs["high"][0] - theirs["low"][0], rel=0.2 * slack)


def test_a_new_limit_acts_at_once(before):
    assert of(after(before, CHANGES["new limit"]), "alarms", kind="speed_limit", level="danger")
