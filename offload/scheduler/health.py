"""A device's states, and every way between them."""

from typing import Literal

State = Literal["absent", "standby", "testing", "ready", "resting", "retired"]
Event = Literal[
    "wanted", "passed", "failed", "lied", "broke", "rested", "missed", "found", "dismissed"
]
"""`failed` is an error, a time-out or an unplug. Two are final: `lied` is a wrong result, and
`broke` is an error that only a restart mends."""

_TRANSITIONS: dict[tuple[State, Event], State] = {
    ("standby", "wanted"): "testing",
    ("testing", "passed"): "ready",
    ("testing", "failed"): "resting",
    ("testing", "lied"): "retired",
    ("testing", "broke"): "retired",
    ("testing", "missed"): "absent",
    ("absent", "found"): "testing",
    ("ready", "failed"): "resting",
    ("ready", "lied"): "retired",
    ("ready", "broke"): "retired",
    ("resting", "rested"): "testing",
    ("resting", "lied"): "retired",
    ("resting", "broke"): "retired",
}


def after(state: State, event: Event) -> State:
    """The next state. An event that comes too late, such as a second failure, changes nothing."""
    return "retired" if event == "dismissed" else _TRANSITIONS.get((state, event), state)
