"""The `[visits]` table."""

from typing import Annotated

from msgspec import Meta, Struct

Fraction = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(ge=0, le=86_400)]
Zones = Annotated[tuple[tuple[Fraction, Fraction, Fraction, Fraction], ...], Meta(max_length=100)]


class VisitSettings(Struct, frozen=True, kw_only=True):
    confirm_seconds: Seconds = 0.12
    hold_seconds: Seconds = 3
    refresh_seconds: Annotated[float, Meta(ge=0, le=10)] = 0.1
    update_seconds: Seconds = 0
    max_fps: Annotated[float, Meta(ge=0.1, le=1000)] | None = None
    motion_gate: bool = True
    sweep_seconds: Seconds = 3
    ignore_zones: Zones = ()
    shot_padding: Annotated[float, Meta(ge=0, le=10)] = 0.4

    def __post_init__(self) -> None:
        for zone in self.ignore_zones:
            left, top, width, height = zone
            if not (width and height) or max(left + width, top + height) > 1.001:
                raise ValueError(
                    f"`ignore_zones` holds {list(zone)}, which is empty or leaves the picture; "
                    "a zone is [left, top, width, height], in fractions of the picture"
                )

    def ignores(self, across: float, down: float) -> bool:
        """Whether a point, in fractions of the picture, lies in an ignore zone."""
        return any(
            left <= across <= left + width and top <= down <= top + height
            for left, top, width, height in self.ignore_zones
        )
