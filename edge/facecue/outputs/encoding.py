"""How events and the camera's name are written for the outside world."""

import hashlib
import json
import re
import unicodedata

from facecue.visits.events import Event

MAX_SLUG_LENGTH = 48


def event_json(event: Event, **extra: str) -> bytes:
    return json.dumps(extra | event.as_dict()).encode()


def slug(name: str) -> str:
    """`name` in lower-case ASCII letters, digits and hyphens, for topics, ids and file names.

    If more than case and separators is lost, a digest is added to keep such names apart.
    """
    plain = re.sub(r"[ _]", "-", name.lower())
    letters = unicodedata.normalize("NFKD", plain).encode("ascii", "ignore").decode()
    kept = "-".join(re.findall(r"[a-z0-9]+", letters))[:MAX_SLUG_LENGTH]
    if kept == plain:
        return kept
    return f"{kept or 'camera'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
