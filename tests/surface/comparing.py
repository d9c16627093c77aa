"""Which differences between two descriptions of a surface would break someone's script.

A description maps each thing's name to its attributes. `a > b` is the part `b` of `a`. No thing may
go, no old thing may gain a required part, and `_MAY_BECOME` says how each attribute may change.
"""

import json

PART = " > "


class _Absent:
    def __repr__(self):
        return "nothing"


_ABSENT = _Absent()


def _same(old, new):
    return repr(old) == repr(new)  # Else False would equal 0.


def _stays(old, new):
    return old is _ABSENT or _same(old, new)


def _may_go(old, new):
    return new is _ABSENT or _same(old, new)


def _grows(old, new):
    return old is _ABSENT or (new is not _ABSENT and all(each in new for each in old))


def _shrinks(old, new):
    return _grows(new, old)


def _takes_more(old, new):
    """Where there is no list, anything is taken."""
    return new is _ABSENT or (old is not _ABSENT and _grows(old, new))


def _gives_less(old, new):
    return _takes_more(new, old)


def _falls(old, new):
    return new is _ABSENT or (old is not _ABSENT and new <= old)


def _rises(old, new):
    return new is _ABSENT or (old is not _ABSENT and new >= old)


_MAY_BECOME = {
    # Of what a caller sends.
    "required": _may_go,
    "demands": _shrinks,
    "takes": _takes_more,
    "choices": _takes_more,
    "default": _stays,
    "position": _stays,
    **dict.fromkeys(("min", "above", "min_length"), _falls),
    **dict.fromkeys(("max", "below", "max_length"), _rises),
    # Of what it gets.
    "always": _stays,
    "gives": _gives_less,
    "offers": _grows,
}
"""Any other attribute must not change."""


def breaks(old, new):
    """A line for each, leaving out the parts of what is gone."""
    found = []
    for name, before in old.items():
        if name in new:
            found += _changes(name, before, new[name])
        elif _whole(name) not in old or _whole(name) in new:
            found.append(f"{name}: is gone")
    for name, after in new.items():
        if name not in old and after.get("required") and _whole(name) in old:
            found.append(f"{name}: is new, and required")
    return found


def _whole(name):
    return name.rpartition(PART)[0]


def _changes(name, before, after):
    for attribute in sorted(before | after):
        old, new = before.get(attribute, _ABSENT), after.get(attribute, _ABSENT)
        if not _MAY_BECOME.get(attribute, _same)(old, new):
            yield f"{name}: {attribute} was {old!r}, and is {new!r}"


def as_text(description):
    """JSON with a line for each thing, so that a diff names what changed."""
    lines = (
        f"{json.dumps(name)}: {json.dumps(attributes, sort_keys=True)}"
        for name, attributes in sorted(description.items())
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"
