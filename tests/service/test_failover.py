"""Twenty sites on two workers."""

import signal

from tests.service.deployment import eventually
from tests.service.scenario import Scenario, assert_undisturbed

SITES = 20


def running(worker):
    return worker.metric("slidewatch_site_running")


def test_sites_are_shared_and_move_with_their_state(deployment):
    scenarios = [Scenario(deployment, f"slope{number}", hours=50) for number in range(SITES)]
    paths = [scenario.path for scenario in scenarios]

    def carry_on():
        for scenario in scenarios:
            scenario.send(20)
        assert_undisturbed(*scenarios)

    def shared(*workers):
        counts = [running(worker) for worker in workers]
        return sum(counts) == SITES and min(counts) >= SITES / 4

    first, second = (deployment.serve(*paths) for _ in range(2))
    eventually(lambda: shared(first, second))
    carry_on()
    theirs = running(second)
    assert second.stop() == 0
    eventually(lambda: running(first) == SITES)
    carry_on()
    # It did not have to work through the other's readings.
    assert first.metric("slidewatch_messages_total") <= 20 * (2 * SITES - theirs) + 20 * (SITES - theirs)

    third = deployment.serve(*paths)
    eventually(lambda: shared(first, third))
    carry_on()
    first.process.send_signal(signal.SIGSTOP)
    eventually(lambda: running(third) == SITES)
    carry_on()
    first.process.send_signal(signal.SIGCONT)
    eventually(lambda: shared(first, third))
    third.kill()
    carry_on()
    assert running(first) == SITES
