import logging
import socket
import subprocess

import pytest

from facecue.outputs import broker as broker_module
from facecue.outputs.broker import check_broker
from facecue.outputs.settings import MqttSettings
from tests.outputs.kit import event
from tests.outputs.mosquitto import program

PASSWORD = "p@ss#w%rd/é"


def check(broker, **keys):
    return check_broker(MqttSettings(**broker.table | keys))


@pytest.fixture
def locked_broker(stopped_broker, tmp_path):
    users = tmp_path / "users"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", users, "door", PASSWORD], check=True)
    return stopped_broker.start(f"password_file {users}")


@pytest.fixture
def keys(tmp_path):
    """A home-made authority, and a certificate for 127.0.0.1 that it signed."""
    ca, ca_key, cert, key = (str(tmp_path / name) for name in ("ca", "ca.key", "cert", "key"))
    make = [program("openssl"), "req", "-x509", "-nodes", "-newkey", "ec"]
    make += ["-pkeyopt", "ec_paramgen_curve:prime256v1"]
    signed = ["-CA", ca, "-CAkey", ca_key, "-addext", "subjectAltName=IP:127.0.0.1"]
    for arguments in (
        ["-subj", "/CN=authority", "-out", ca, "-keyout", ca_key],
        ["-subj", "/CN=broker", "-out", cert, "-keyout", key, *signed],
    ):
        subprocess.run(make + arguments, check=True, capture_output=True)
    return {"ca_file": ca, "cert_file": cert, "key_file": key}


def start_with_tls(broker, keys, *lines):
    files = [f"{name.replace('_', '')} {path}" for name, path in keys.items()]
    return broker.start("allow_anonymous true", *files, *lines)


def test_an_awkward_password_works_and_is_never_logged(service, locked_broker, caplog):
    caplog.set_level(logging.DEBUG)
    table = locked_broker.table | {"username": "door"}
    assert not service.replay([event()], mqtt=table | {"password": PASSWORD}).failed
    assert "connected to" in caplog.text
    assert service.replay([event()], mqtt=table | {"password": PASSWORD + "?"}).failed
    assert "Not authorized; check `username` and `password`" in caplog.text
    assert PASSWORD not in caplog.text


def test_tls_verifies_the_authority_and_the_name(stopped_broker, keys):
    broker = start_with_tls(stopped_broker, keys)
    assert check(broker, tls=True, ca_file=keys["ca_file"]) is None
    assert "set `ca_file`" in check(broker, tls=True)
    assert "mismatch" in check(broker, tls=True, ca_file=keys["ca_file"], host="localhost")
    assert "`tls`" in check(broker)


def test_a_client_certificate(stopped_broker, keys):
    broker = start_with_tls(stopped_broker, keys, "require_certificate true")
    assert check(broker, tls=True, **keys) is None
    assert "`cert_file`" in check(broker, tls=True, ca_file=keys["ca_file"])
    assert "must be PEM" in check(broker, tls=True, **keys | {"key_file": __file__})


def test_tls_to_a_plain_port_is_explained(broker):
    assert "TLS port" in check(broker, tls=True)


def test_a_check_publishes_nothing(broker):
    listener = broker.listen()
    assert check(broker) is None
    assert listener.sync() == []


def test_a_server_that_never_answers_is_given_up_on(stopped_broker, monkeypatch):
    monkeypatch.setattr(broker_module, "ANSWER_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", stopped_broker.port)):
        assert "did not answer" in check(stopped_broker)
