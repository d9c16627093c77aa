"""A device's states, and every way between them."""

from typing import Literal

State = Literal["absent", "testing", "ready", "resting", "retired"]
Event = Literal["passed", "failed", "lied", "rested", "missed", "found", "dismissed"]
"""`failed` is an error, a time-out or an unplug. `lied` is a wrong result, and is final."""

_TRANSITIONS: dict[tuple[State, Event], State] = {
    ("testing", "passed"): "ready",
    ("testing", "failed"): "resting",
    ("testing", "lied"): "retired",
    ("testing", "missed"): "absent",
    ("absent", "found"): "testing",
    ("ready", "failed"): "resting",
    ("ready", "lied"): "retired",
    ("resting", "rested"): "testing",
    ("resting", "lied"): "retired",
}


def after(state: State, event: Event) -> State:
    """The next state. An event that comes too late, such as a second failure, changes nothing."""
    return "retired" if event == "dismissed" else _TRANSITIONS.get((state, event), state)
