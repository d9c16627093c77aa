"""Checks of the master key."""

import stat
from pathlib import Path
from shlex import quote

from app.doctor.findings import SkippedError, Verdict, bad, good, warning
from app.doctor.installation import Installation
from app.runtime.settings import Settings
from app.store import places
from app.vault import key_file, master, rings, transit


def opens_store(site: Installation) -> Verdict:
    objects, settings = site.objects(), site.settings()
    unlocked = site.unlocked.value = master.unlock_newest(objects, settings)
    is_pending = key_file.pending(settings.master_key_file).exists()
    if unlocked.header.resealing or is_pending or rings.older(objects):
        advice = "Unless it is still running, run the same `strongroom key rotate` again."
        return warning("It opens the store, but a rotation has not finished.", advice)
    if rings.copies(objects) != [unlocked.sealed] * 2:
        summary = "It opens the store, but one of the key ring's two copies is lost or damaged."
        return warning(summary, "Restart the server, which mends it.")
    return good("It opens the store.")


def _files(settings: Settings) -> list[Path]:
    named = (settings.master_key_file, settings.master_passphrase_file, settings.vault_token_file)
    if files := [file for file in named if file is not None and file.exists()]:
        return files
    raise SkippedError("No file holds the key.")


def file_mode(site: Installation) -> Verdict:
    for file in _files(site.settings()):
        mode = stat.S_IMODE(file.stat().st_mode)
        if mode & (stat.S_IWGRP | stat.S_IROTH | stat.S_IWOTH):
            summary = f"Other users may read or change {file}: its mode is {mode:04o}."
            return warning(summary, f"Run: chmod 600 {quote(str(file))}")
    return good("Other users can't read it.")


def apart_from_data(site: Installation) -> Verdict:
    settings = site.settings()
    for file in _files(settings):
        for folder in file.resolve().parents:
            if folder == settings.data.resolve() or places.holds_backup(folder):
                return bad(
                    f"{file} lies in {folder}, so whoever got a copy of that could read it all.",
                    "Move it out, and name its new place. If a copy has been made, also run "
                    "`strongroom key rotate --deep --in-place`.",
                )
    return good("It lies outside the data folder and any backup.")


def vault_token(site: Installation) -> Verdict:
    settings = site.settings()
    if not settings.vault_url:
        raise SkippedError("Vault is not used.")
    seconds, is_renewable = transit.token_life(settings)
    if seconds and not is_renewable:
        summary = f"The token ends in {seconds / 3600:.1f} hours, and can't be renewed."
        return warning(summary, "Make one that can: vault token create -period=720h")
    if master.Transit(settings).is_outdated(site.unlocked().header):
        summary = "An old version of the transit key still wraps the master key."
        advice = "A running server rewraps it within an hour. Keep that version until then."
        return warning(summary, advice)
    return good("The token is live, and the newest transit key wraps the master key.")
