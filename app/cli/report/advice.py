"""Recommends settings for `serve` from a survey of this machine's devices."""

from typing import NamedTuple

from app.cli.units import megabytes
from offload.relief import about_gpus
from offload.suites import DEFAULT_CIPHER, SUITES
from offload.survey.plan import Series, Survey

_RIVAL = "chacha20-poly1305"
"""The only other suite that is an AEAD with a 256-bit key."""
_CLEAR_LEAD = 1.25
_MOST_WORKERS = 8
_BUSY = 0.3
"""Load for each core. This command's own start stays well below it."""


class Advice(NamedTuple):
    flags: str
    """Empty where the advice is to do without."""
    reason: str


def cpu_of(survey: Survey) -> str:
    """The device that does the CPU's work."""
    return "cpu" if "cpu" in survey.devices else "reference"


def advise(survey: Survey, cores: int, ports: dict[str, str]) -> list[Advice]:
    """`ports` are the boards', by their names."""
    cipher, about_cipher = _cipher(survey)
    workers = min(cores, _MOST_WORKERS)
    about_workers = (
        f"One for each of the {cores} cores, up to {_MOST_WORKERS}. That is a rule, not a "
        "measurement: a worker serves small requests on one core, and takes about 100 MiB."
    )
    advice = [Advice(f"--cipher {cipher}", about_cipher), _for_gpus(survey, cipher)]
    advice += [_for_board(survey, name, port, cipher) for name, port in ports.items()]
    advice.append(Advice(f"--workers {workers}", about_workers))
    if "cpu" in survey.left_out and "cpu" not in survey.devices:
        advice.insert(0, Advice("", f"Encryption is slow because {survey.left_out['cpu']}."))
    return advice


def warning(survey: Survey, cores: int) -> str:
    if survey.load < _BUSY * cores:
        return ""
    return (
        f"The machine was busy (load {survey.load:.1f} on {cores} cores), so the figures may be "
        "too low. Repeat this when it is idle."
    )


def command(advice: list[Advice]) -> str:
    return " ".join(["strongroom serve", *(each.flags for each in advice if each.flags)])


def _rate(survey: Survey, device: str, cipher: str) -> float:
    curve = survey.curves.get(Series("sizes", device, cipher))
    return curve.rate if curve else 0


def _cipher(survey: Survey) -> tuple[str, str]:
    usual, rival = (_rate(survey, cpu_of(survey), name) for name in (DEFAULT_CIPHER, _RIVAL))
    if not (usual and rival):
        return DEFAULT_CIPHER, f"The default. It was not compared with {_RIVAL}."
    reason = (
        f"The CPU seals {DEFAULT_CIPHER} at {megabytes(usual)} MB/s and {_RIVAL} at "
        f"{megabytes(rival)}. The other suites have shorter keys, or are there for comparison."
    )
    return _RIVAL if rival > _CLEAR_LEAD * usual else DEFAULT_CIPHER, reason


def _for_gpus(survey: Survey, cipher: str) -> Advice:
    rates = {
        name: rate
        for name, device in survey.devices.items()
        if device.kind == "gpu" and name not in survey.left_out
        if (rate := _rate(survey, name, cipher))
    }
    if not rates:
        return Advice("--policy fastest", f"No GPU was measured with {cipher}.")
    best = max(rates, key=rates.__getitem__)
    cpu = cpu_of(survey)
    statuses = [survey.statuses[name] for name in (cpu, best) if name in survey.statuses]
    return Advice(
        "--policy fastest",
        f"{best} seals {cipher} at {megabytes(rates[best])} MB/s, and the CPU at "
        f"{megabytes(_rate(survey, cpu, cipher))}. {about_gpus(SUITES[cipher], 'twin', statuses)}",
    )


def _for_board(survey: Survey, name: str, port: str, cipher: str) -> Advice:
    rate = _rate(survey, name, cipher)
    if name in survey.left_out:
        why = survey.left_out[name].rstrip(".")
    elif survey.devices[name].simulated:
        why = "it is simulated"
    elif not rate:
        why = f"it was not measured with {cipher}"
    else:
        why = f"it seals {megabytes(rate)} MB/s, and the CPU repeats all its work to check it"
    return Advice("", f"Leave out --fpga {port}, unless requests ask for the board: {why}.")
