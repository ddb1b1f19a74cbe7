import csv

import numpy as np
import pytest

from streams.cli import main
from streams.replay import read_output
from streams.simulate import TRAIN_UNTIL_S
from streams.times import format_time, parse_time

SITE = 'name = "cut"\nstep = "1d"\nhorizon = 3\n[stations."=a"]\ndisplacement = "a"\n'


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return {(row["station"], row["axis"], row["lead"], row["forecaster"]): row for row in csv.DictReader(file)}


@pytest.fixture
def small(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    days = [day for day in range(30) if day != 25]
    (tmp_path / "a.csv").write_text("time,a\n" + "".join(f"2024-01-{1 + day:02},{2 * day}\n" for day in days))
    return ["backtest", str(tmp_path / "site.toml"), str(tmp_path / "a.csv")]


def test_the_scores_are_those_of_the_published_forecasts(demo, tmp_path, capsys):
    files = [demo / "simulated-site.toml", demo / "simulated-readings.csv", "--models", demo / "models"]
    assert main(["backtest", *map(str, [*files, "--csv", tmp_path / "scores.csv"])]) == 0
    assert "gnss, north" in capsys.readouterr().out
    rows, lead = rows_of(tmp_path / "scores.csv"), 5
    readings = {c["time"]: c["axes"]["east"]["reading"] for c in read_output(demo, "checks") if c["station"] == "gnss"}
    pairs = [
        (forecast["axes"]["east"], readings[forecast["time"]], readings[later])
        for forecast in read_output(demo, "forecasts")
        if forecast["station"] == "gnss" and (time_s := parse_time(forecast["time"], None)) > TRAIN_UNTIL_S
        if (later := format_time(time_s + lead * 86_400)) in readings
    ]
    now, then = (np.array([pair[index] for pair in pairs]) for index in (1, 2))
    forecasts = {"blend": [axis["mean"][lead - 1] for axis, *_ in pairs], "persistence": now}
    forecasts |= {name: [axis["members"][name][lead - 1] for axis, *_ in pairs] for name in pairs[0][0]["members"]}
    for name, forecast in forecasts.items():
        row, miss = rows["gnss", "east", str(lead), name], forecast - then
        wanted = {
            "n": len(miss),
            "mae_mm": abs(miss).mean(),
            "rmse_mm": np.sqrt((miss**2).mean()),
            "r2": 1 - (miss**2).mean() / (then - now).var(),
            "skill": 1 - abs(miss).mean() / abs(then - now).mean(),
        }
        assert {key: float(row[key]) for key in wanted} == pytest.approx(wanted, abs=1e-3)
    held = np.mean([axis["low"][lead - 1] <= outcome <= axis["high"][lead - 1] for axis, _, outcome in pairs])
    assert float(rows["gnss", "east", str(lead), "blend"]["coverage"]) == pytest.approx(held, abs=1e-3)


def test_a_short_record_is_scored_without_models_and_its_name_stays_text(small, tmp_path, capsys):
    assert main([*small, "--until", "2024-01-20", "--csv", str(tmp_path / "scores.csv")]) == 0
    assert "too little history" in capsys.readouterr().out
    rows = rows_of(tmp_path / "scores.csv")
    assert {key[3] for key in rows} == {"blend", "kinematic", "drift", "persistence"}
    persistence, drift = (rows["'=a", "displacement", "2", name] for name in ("persistence", "drift"))
    assert [persistence[key] for key in ("n", "mae_mm", "skill", "r2")] == ["6", "4", "0", ""]
    assert drift["skill"] == "1"


@pytest.mark.parametrize(
    ("options", "named"), [(["--until", "2025-01-01"], "nothing to score"), (["--until", "soon"], "--until")]
)
def test_a_bad_split_is_named(small, capsys, options, named):
    assert main([*small, *options]) == 1
    assert named in capsys.readouterr().err


def test_an_input_is_never_overwritten(small, capsys):
    assert main([*small, "--csv", small[2]]) == 1
    assert "would be overwritten" in capsys.readouterr().err
