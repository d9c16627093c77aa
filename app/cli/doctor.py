"""`strongroom doctor`."""

import json
import os
import re
import shutil
import textwrap
from collections import Counter
from itertools import chain
from typing import Annotated, Any

import typer

from app.cli import units
from app.cli.options import Data, MasterKeyFile, flag, load_settings
from app.doctor.findings import Finding, Level
from app.runtime.errors import StartError
from app.runtime.settings import Settings, secret_from

_WHERE = re.compile(r"STRONGROOM_(DATA|MASTER|VAULT|STORE|S3)|--data|--master")
"""With one of these wrong, the checks might look at another installation."""
_LABELS: dict[Level, tuple[str, str | None]] = {
    "good": ("ok", "green"),
    "warning": ("warning", "yellow"),
    "bad": ("PROBLEM", "red"),
    "skipped": ("skipped", None),
}
_MARGIN = 32


def doctor(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 after a warning too.")
    ] = False,
    public_url: Annotated[
        str | None, flag("public-url", "The address that users see, to check the proxy.")
    ] = None,
    data: Data = None,
    master_key_file: MasterKeyFile = None,
) -> None:
    """Check the installation, and say how to mend it. Exits with 1 if there is a problem."""
    import logging

    from app.doctor import checks

    logging.disable()  # The findings say all that the log would.
    settings, faults = (
        (None, [context.obj.detail])  # The variables or the settings file could not be read.
        if isinstance(context.obj, StartError)
        else _settings(data=data, master_key_file=master_key_file, public_url=public_url)
    )
    advice = "Correct it. The server won't start until then."
    about_settings = [Finding("settings", "bad", fault, advice) for fault in faults]
    findings = []
    for finding in chain(
        about_settings or [Finding("settings", "good", "They are valid.")], checks.run(settings)
    ):
        findings.append(finding)
        if not as_json and finding.level != "skipped":
            _show(finding)
    counts = Counter(finding.level for finding in findings)
    is_well = not (counts["bad"] or (strict and counts["warning"]))
    if as_json:
        typer.echo(json.dumps({"ok": is_well, "checks": [each._asdict() for each in findings]}))
    else:
        _show_skipped([each for each in findings if each.level == "skipped"])
        problems = units.count(counts["bad"], "problem")
        typer.echo(f"\n{problems} and {units.count(counts['warning'], 'warning')}.")
    raise typer.Exit(0 if is_well else 1)


def _settings(**flags: Any) -> tuple[Settings | None, list[str]]:
    """Leave out each wrong setting, so that the other checks can still be made."""
    faults: list[str] = []
    while True:
        try:
            settings = load_settings(**flags)
            break
        except StartError as error:
            lines = error.detail.splitlines()
        if _WHERE.search(error_text := "\n".join(lines)) or set(lines) <= set(faults):
            return None, list(dict.fromkeys(faults + lines))
        faults = list(dict.fromkeys(faults + lines))
        for name in re.findall(r"^[\w-]+", error_text, re.MULTILINE):
            os.environ.pop(name, None)
            if name in ("STRONGROOM_PUBLIC_URL", "--public-url"):
                flags["public_url"] = None
    try:
        secret_from(settings.metrics_token, settings.metrics_token_file)
    except StartError as error:
        faults.append(f"STRONGROOM_METRICS_TOKEN_FILE: {error}")
    return settings, faults


def _show(finding: Finding) -> None:
    label, colour = _LABELS[finding.level]
    lines = _wrapped(finding.summary)
    typer.echo(f"{typer.style(label.ljust(9), colour)}{finding.check:<{_MARGIN - 9}}{lines[0]}")
    for line in lines[1:] + (_wrapped(f"To mend: {finding.advice}") if finding.advice else []):
        typer.echo(" " * _MARGIN + line)


def _show_skipped(skipped: list[Finding]) -> None:
    by_reason: dict[str, list[str]] = {}
    for finding in skipped:
        by_reason.setdefault(finding.summary, []).append(finding.check)
    for reason, names in by_reason.items():
        name = names[0] if len(names) == 1 else units.count(len(names), "check")
        listed = f" ({', '.join(names)})" if names[1:] else ""
        _show(Finding(name, "skipped", reason + listed))


def _wrapped(text: str) -> list[str]:
    width = max(shutil.get_terminal_size((100, 0)).columns - _MARGIN, 40)
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]
