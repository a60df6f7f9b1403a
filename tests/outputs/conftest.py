import pytest

from tests.outputs.kit import Service
from tests.outputs.mosquitto import Mosquitto


@pytest.fixture
def service():
    return Service(zones=((0.72, 0.08, 0.24, 0.4),))


@pytest.fixture
def stopped_broker(tmp_path):
    broker = Mosquitto(tmp_path)
    yield broker
    broker.stop()


@pytest.fixture
def broker(stopped_broker):
    return stopped_broker.start()
