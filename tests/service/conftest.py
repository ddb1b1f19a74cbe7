import pytest

from tests.service.deployment import Deployment


@pytest.fixture
def deployment(broker, tmp_path):
    running = Deployment(broker, tmp_path)
    yield running
    running.close()
