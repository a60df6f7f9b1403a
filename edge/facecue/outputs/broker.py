"""One connection to an MQTT broker, and what to say when it cannot be made."""

import secrets
import socket
import ssl
import threading
from collections.abc import Callable

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from facecue.outputs.base import OutputError
from facecue.outputs.settings import MqttSettings

# The broker publishes the will after one and a half times this much silence.
KEEPALIVE_SECONDS = 15
ANSWER_SECONDS = 10
GOODBYE_SECONDS = 1


def check_broker(settings: MqttSettings) -> str | None:
    """Log in and leave, without disturbing a running service. Returns what is wrong, or None."""
    try:
        Connection(settings, tls_context(settings), f"facecue{secrets.token_hex(8)}").close()
    except OutputError as error:
        return str(error)
    return None


def tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    if not settings.tls:
        return None
    files = f"`ca_file` {settings.ca_file}"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        # Python 3.13 turns this on, and so rejects the home-made authority of most brokers
        # for lacking a key-usage field. The chain and the host name are verified regardless.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if settings.cert_file:
            files = f"`cert_file` {settings.cert_file} with `key_file` {settings.key_file}"
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise OutputError(
            f"cannot load {files}: {error.strerror}; "
            "it must be PEM, with no passphrase, and readable by this user"
        ) from error
    return context


class Connection:
    """A logged-in session. Once lost it stays lost, and what it had not sent dies with it.

    paho could reconnect by itself, but would then deliver old events however late.

    Args:
        will: The topic and payload for the broker to retain if the connection breaks.

    Raises:
        OutputError: The broker is out of reach, or refuses us.
    """

    def __init__(
        self,
        settings: MqttSettings,
        tls: ssl.SSLContext | None,
        client_id: str,
        will: tuple[str, str] | None = None,
    ) -> None:
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False
        )
        client.max_inflight_messages_set(0)  # No limit, so that nothing overtakes anything.
        if settings.username:
            client.username_pw_set(settings.username, settings.password)
        if tls:
            client.tls_set_context(tls)
        if will:
            client.will_set(*will, qos=1, retain=True)

        # The callbacks do not refer to `self`: paho frees its sockets only when it is freed.
        lost = self._lost = threading.Event()
        answered = threading.Event()
        verdicts: list[ReasonCode] = []

        def on_connect(
            _client: Client, _data: None, _flags: object, verdict: ReasonCode, _: object
        ) -> None:
            verdicts.append(verdict)
            answered.set()

        def on_disconnect(*_: object) -> None:
            lost.set()
            answered.set()

        client.on_connect, client.on_disconnect = on_connect, on_disconnect

        broker = f"the broker at {settings.host}:{settings.effective_port}"
        try:
            client.connect(settings.host, settings.effective_port, KEEPALIVE_SECONDS)
        except (OSError, UnicodeError) as error:
            raise OutputError(f"cannot reach {broker}: {_explain(error)}") from error
        client.loop_start()
        answered.wait(ANSWER_SECONDS)
        if not verdicts:
            self.close()
            raise OutputError(
                f"{broker} did not answer in MQTT; check `port`, `tls`, "
                "and whether it wants a `cert_file`"
            )
        if verdicts[0].is_failure:
            self.close()
            raise OutputError(f"{broker} refused: {verdicts[0]}; check `username` and `password`")

    @property
    def lost(self) -> bool:
        return self._lost.is_set()

    def publish(
        self, topic: str, payload: str | bytes, retain: bool = False, qos: int = 1
    ) -> MQTTMessageInfo:
        return self._client.publish(topic, payload, qos, retain)

    def subscribe(self, topic: str, receiver: Callable[[MQTTMessage], None]) -> None:
        """Pass the messages on `topic` to `receiver`, on the network thread."""
        self._client.message_callback_add(topic, lambda _client, _data, message: receiver(message))
        self._client.subscribe(topic, qos=1)

    def retained(self, topic: str) -> bytes | None:
        """What the broker retains on `topic`: it sends that before it answers a later request."""
        messages: list[MQTTMessage] = []
        answered = threading.Event()
        self._client.on_unsubscribe = lambda *_: answered.set()
        self.subscribe(topic, messages.append)
        self._client.unsubscribe(topic)
        answered.wait(ANSWER_SECONDS)
        self._client.message_callback_remove(topic)
        return next((bytes(message.payload) for message in messages if message.retain), None)

    def close(self) -> None:
        """Leave, after whatever was published. The broker then discards the will."""
        self._client.disconnect()
        self._lost.wait(GOODBYE_SECONDS)


def _explain(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate was rejected ({error.verify_message}); set `ca_file` to the "
            "authority that signed it, and `host` to a name that it holds"
        )
    if isinstance(error, ssl.SSLError | ConnectionResetError):
        return "the TLS handshake failed; check that `port` is the broker's TLS port"
    if isinstance(error, socket.gaierror | UnicodeError):
        return "the name is unknown; check `host`, or give an IP address"
    cause = getattr(error, "strerror", None) or "timed out"
    return f"{cause}; check `host` and `port`, and that the broker listens to other machines"
