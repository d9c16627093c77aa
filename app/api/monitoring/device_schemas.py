"""How a device is shown, by the API and by `strongroom devices`."""

from typing import Self

from pydantic import BaseModel, Field

from offload.devices.contract import Direction, Kind
from offload.relief import ABOUT_BOARDS
from offload.scheduler.health import State
from offload.scheduler.member import DeviceStatus


class CostInfo(BaseModel):
    """A batch of V bytes takes seconds_per_byte * V + seconds_per_batch."""

    cipher: str
    direction: Direction
    seconds_per_byte: float
    seconds_per_batch: float


class DeviceInfo(BaseModel):
    name: str
    kind: Kind
    state: State
    suites: list[str]
    detail: str = Field(description="What the device is, or why it is not ready.")
    bytes_done: int | None = Field(description="For administrators: it shows others' traffic.")
    costs: list[CostInfo] = Field(description="As fitted; for administrators, as corrected since.")
    advice: str = Field("", description="Whether such a device would help with new files' cipher.")

    @classmethod
    def of(cls, status: DeviceStatus, about_gpus: str, *, live: bool) -> Self:
        costs = [
            CostInfo(
                cipher=cipher,
                direction=direction,
                seconds_per_byte=cost.per_byte,
                seconds_per_batch=cost.per_batch,
            )
            for (cipher, direction), cost in (status.costs if live else status.fitted).items()
        ]
        return cls(
            name=status.name,
            kind=status.kind,
            state=status.state,
            suites=list(status.suites),
            detail=status.detail,
            bytes_done=status.bytes_done if live else None,
            costs=costs,
            advice={"cpu": "", "gpu": about_gpus, "fpga": ABOUT_BOARDS}[status.kind],
        )
