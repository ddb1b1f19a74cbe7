"""Advice on how often to read a station."""

import numpy as np

from tests.alarms.slopes import CRACK, RAIN, Run, noise, run_up

PAIR = CRACK + '[stations.b]\ndisplacement = "b"\n'


def advice(run, station="a"):
    return [(each["reason"], each["interval_s"]) for each in run.records("sampling", station=station)]


def test_slow_when_calm_and_fast_for_three_days_after_rain():
    run = Run({"a": noise(300), "rain": 5.0 * (np.arange(300) == 100)}, CRACK + RAIN)
    assert advice(run) == [("learning", 3600), ("calm", 7200), ("rain", 3600), ("calm", 7200)]
    _, _, wet, dry = (each["index"] for each in run.records("sampling"))
    assert wet == 100
    assert 172 < dry < 190


def test_acceleration_is_urgent_and_wakes_a_sleeping_neighbour():
    asleep = np.where(np.arange(240) < 200, noise(240, seed=1), np.nan)
    run = Run({"a": noise(240) + run_up(240, 200, 100), "b": asleep}, PAIR)
    assert advice(run)[-1][1] == 600
    assert advice(run, "b")[-1] == ("neighbour", 3600)
    assert run.records("sampling", station="b")[-1]["index"] == run.first("warning", category="ground")


def test_a_gateway_that_takes_the_advice_is_not_silent():
    n = np.arange(200)
    obedient = np.where((n <= 48) | (n % 12 == 0), noise(200), np.nan)
    run = Run({"a": obedient, "b": noise(200, seed=1)}, PAIR + '[sampling]\ncalm = "12h"')
    assert advice(run)[-1] == ("calm", 43_200)
    assert not run.alarms()
