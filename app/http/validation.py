"""Says in plain words why a request's field or parameter was refused."""

from collections.abc import Mapping
from typing import Any

_WHOLE_NUMBER = "must be a whole number"
_TIME = "must be a time such as 2027-01-31T12:00:00Z"
_RULES = {
    "missing": "is needed",
    "extra_forbidden": "is not known here",
    "string_type": "must be text",
    "string_unicode": "must be valid Unicode text",
    "string_too_short": "needs at least {min_length} characters",
    "string_too_long": "can have at most {max_length} characters",
    "string_pattern_mismatch": "is not in the right form",
    "too_short": "needs at least {min_length} entries",
    "too_long": "can have at most {max_length} entries",
    "int_type": _WHOLE_NUMBER,
    "int_parsing": _WHOLE_NUMBER,
    "int_from_float": _WHOLE_NUMBER,
    "float_parsing": "must be a number",
    "finite_number": "must be a number",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "greater_than": "must be over {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be under {lt}",
    "less_than_equal": "can be at most {le}",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "list_type": "must be a list",
    "model_attributes_type": "must be a JSON object",
    "datetime_type": _TIME,
    "datetime_parsing": _TIME,
    "datetime_from_date_parsing": _TIME,
    "timezone_aware": _TIME,
}


def describe(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, as a sentence that names the field."""
    kind, context = fault["type"], fault.get("ctx", {})
    if kind == "json_invalid":
        return "The body is not valid JSON."
    place, *names = fault["loc"]
    subject = f"“{'.'.join(map(str, names))[:100]}”" if names else f"The {place}"
    if kind in ("string_too_short", "too_short") and context["min_length"] == 1:
        return f"{subject} can't be empty."
    if kind in _RULES:
        return f"{subject} {_RULES[kind].format(**context)}."
    reason = str(context.get("error", fault["msg"])).removesuffix(".")
    return f"{subject} won't do. {reason}." if names else f"{reason}."
