from html.parser import HTMLParser

import numpy as np

from streams import simulate
from streams.cli import main
from streams.replay import read_output
from streams.times import parse_time


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_the_demo_warns_of_its_surge_and_of_nothing_else(demo):
    warnings = [
        a for a in read_output(demo, "alarms") if a["level"] in ("warning", "danger") and a["category"] != "weather"
    ]
    assert {alarm["station"] for alarm in warnings if alarm["level"] == "danger"} == {"crack", "gnss"}
    assert min(parse_time(alarm["time"], None) for alarm in warnings) > simulate.SURGE_S


def test_trained_models_say_nothing_about_the_time_that_they_saw(demo):
    for forecast in read_output(demo, "forecasts"):
        after = parse_time(forecast["time"], None) >= simulate.TRAIN_UNTIL_S
        assert {len(axis["members"]) for axis in forecast["axes"].values()} == {3 if after else 1}


def test_nine_readings_in_ten_fall_within_their_interval(demo):
    axes = [axis for check in read_output(demo, "checks") for axis in check["axes"].values() if axis["forecast"]]
    assert (
        0.87 < np.mean([axis["forecast"]["low"] <= axis["reading"] <= axis["forecast"]["high"] for axis in axes]) < 0.93
    )


def test_later_readings_change_no_earlier_record(demo, tmp_path):
    part = tmp_path / "part.csv"
    part.write_text("".join((demo / "simulated-readings.csv").read_text().splitlines(keepends=True)[:1081]))
    arguments = [demo / "simulated-site.toml", part, "--out", tmp_path, "--models", demo / "models", "--no-report"]
    assert main(["replay", *map(str, arguments)]) == 0
    for topic in ("forecasts", "checks", "alarms"):
        early = list(read_output(tmp_path, topic))
        assert early
        assert early == list(read_output(demo, topic))[: len(early)]


def test_the_report_needs_no_network_and_says_that_the_slope_is_simulated(demo):
    page = Page(demo / "report.html")
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert [source[:15] for source in sources] == ["data:image/png;"] * 3
    assert "simulated" in page.text


def test_names_stay_text_in_the_report(tmp_path):
    name = '<script>"$x_$" & co'
    site, readings = tmp_path / "site.toml", tmp_path / "readings.csv"
    site.write_text(f"name = '{name}'\nstep = '1d'\nhorizon = 2\n[stations.'{name}']\ndisplacement = 'a'")
    readings.write_text(
        "time,a\n" + "".join(f"2024-01-{day:02},{max(day - 20, day % 2) ** 3}\n" for day in range(1, 30))
    )
    assert main(["replay", str(site), str(readings), "--out", str(tmp_path)]) == 0
    page = Page(tmp_path / "report.html")
    assert {tag for tag, _ in page.tags}.isdisjoint({"script"})
    assert [attributes["alt"] for tag, attributes in page.tags if tag == "img"] == [f"displacement of {name}"]
    assert f"{name} moves" in page.text


def test_the_demo_through_kafka_equals_the_demo_without(broker, demo, tmp_path):
    assert main(["demo", "--out", str(tmp_path), "--broker", broker]) == 0
    for topic in ("forecasts", "checks", "alarms"):
        assert list(read_output(tmp_path, topic)) == list(read_output(demo, topic))
