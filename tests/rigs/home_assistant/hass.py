"""Home Assistant's core with its MQTT integration and the doorbell's automation.

Usage: hass.py FOLDER BROKER_PORT HTTP_PORT AUTOMATION

Each line of input is a JSON list: the name of a `Remote` method, and its arguments.
Each line of output is that method's result.
"""

import asyncio
import base64
import json
import logging
import sys
from importlib import import_module
from pathlib import Path
from types import MappingProxyType

from homeassistant import bootstrap, config_entries, core, core_config, loader
from homeassistant.auth import auth_manager_from_config
from homeassistant.components import image
from homeassistant.components.mqtt import const, schemas
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import load_yaml


class Remote(logging.Handler):
    def __init__(self, hass):
        super().__init__(logging.WARNING)
        self.hass = hass
        self._complaints = []
        self._notifications = []
        logging.getLogger("homeassistant.components").addHandler(self)
        hass.services.async_register("notify", "mobile_app_phone", self._notify)

    def emit(self, record):
        self._complaints.append(record.getMessage())
        print(self.format(record), file=sys.stderr)

    async def _notify(self, call):
        picture = await image.async_get_image(self.hass, call.data["data"]["image"].split("/")[-1])
        self._notifications.append(base64.b64encode(picture.content).decode())

    async def complaints(self):
        return self._complaints

    async def notifications(self):
        return self._notifications

    async def states(self):
        return {
            state.entity_id: {"state": state.state, **state.attributes}
            for state in self.hass.states.async_all()
            if state.domain != "automation"
        }

    async def call(self, domain, service, entity):
        await self.hass.services.async_call(domain, service, {"entity_id": entity}, blocking=True)

    async def validate(self, message):
        """Discovery drops unknown keys in silence, so each part also meets the strict schema."""
        schemas.DEVICE_DISCOVERY_SCHEMA(message)
        for component in message["components"].values():
            platform = import_module(f"homeassistant.components.mqtt.{component.pop('platform')}")
            platform.DISCOVERY_SCHEMA(component)
            platform.PLATFORM_SCHEMA_MODERN(component)
        return len(message["components"])


async def main(folder, broker_port, http_port, automation):
    Path(folder, "configuration.yaml").touch()
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    config = {
        "http": {"server_host": "127.0.0.1", "server_port": int(http_port)},
        "automation": [load_yaml(automation)],
    }
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, {})
    hass.auth = await auth_manager_from_config(hass, [], [])
    remote = Remote(hass)
    for domain in ("homeassistant", "http", "mqtt"):
        assert await async_setup_component(hass, domain, config), domain
    if not hass.config_entries.async_entries("mqtt"):
        entry = config_entries.ConfigEntry(
            domain="mqtt",
            title="broker",
            source="user",
            data={"broker": "127.0.0.1", "port": int(broker_port), "protocol": "5"},
            version=const.CONFIG_ENTRY_VERSION,
            minor_version=const.CONFIG_ENTRY_MINOR_VERSION,
            options={},
            unique_id=None,
            discovery_keys=MappingProxyType({}),
            subentries_data=None,
        )
        await hass.config_entries.async_add(entry)
    assert await async_setup_component(hass, "automation", config)
    await hass.async_start()
    while line := await asyncio.to_thread(sys.stdin.readline):
        method, *arguments = json.loads(line)
        try:
            result = await getattr(remote, method)(*arguments)
        except Exception as error:
            result = f"{type(error).__name__}: {error}"
        print(json.dumps(result, default=str), flush=True)
    await hass.async_stop()


asyncio.run(main(*sys.argv[1:]))
