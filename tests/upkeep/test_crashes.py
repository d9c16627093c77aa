"""Kills, at random and at every step. `make crash` does 1,000 of the first kind."""

import itertools
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.vault.envelope import generation_of
from tests.support import F, eventually, long, noise
from tests.upkeep.crashing import Upkeep, User
from tests.upkeep.crashing_entrances import ChunkUser, DriveUser, MultipartUser
from tests.upkeep.crashing_operations import Leavers, Rewinder
from tests.upkeep.support import files_in, files_of, lose_everything

COMMANDS = {
    "rotate": ["key", "rotate"],
    "deep": ["key", "rotate", "--deep"],
    "reencrypt": ["reencrypt"],
}
OTHER_WORKERS = (DriveUser, ChunkUser, MultipartUser, Rewinder, Leavers)
KINDS = {
    *("put", "resume", "move", "webdav_put", "webdav_move", "editor_save"),
    *("chunked_upload", "multipart_upload", "rewind", "hand_over"),
}


@pytest.mark.parametrize("kills", [6, pytest.param(30, marks=pytest.mark.long)])
def test_kills_at_random(site, kills):
    kills, seed = int(os.environ.get("KILLS", kills)), int(os.environ.get("SEED", 1))
    print(f"SEED={seed}")
    chance, upkeep, finished = random.Random(seed), Upkeep(site), 0
    site.settings |= {"max_old_versions": 2, "upload_hours": 0.1}
    site.start()
    users = [
        *(User(site.new_client(), f"{seed}/{number}") for number in range(2)),
        *(kind(site, f"{seed}/{kind.__name__}") for kind in OTHER_WORKERS),
    ]
    cut_off = Counter()
    with ThreadPoolExecutor(len(users)) as pool:
        for kill in range(1, kills + 1):
            command = chance.choice([*COMMANDS.values(), None, None])
            beside = command and upkeep.start(*command)
            working = [pool.submit(user.work) for user in users]
            time.sleep(chance.uniform(0, 0.6))
            under_way = {user: user.under_way for user in users}
            site.stop(kill=True)
            if beside:
                beside.poll(chance.uniform(0, 0.5))
                beside.kill()
                # An upload that has outlived a deep rotation makes `reencrypt` exit with 1.
                assert beside.wait(60) in (0, -signal.SIGKILL, int(command == ["reencrypt"]))
                finished += beside.returncode == 0
                upkeep.settle()
            for each in working:
                each.result()
            # A kill falls on what had begun before it, and was never acknowledged.
            cut_off.update({was.kind for user, was in under_way.items() if was is user.under_way})
            site.start()
            for user in users:
                user.under_way = None
                user.check()
            if kill % 100 == 0 or kill == kills:
                site.succeed("scrub")
                changes = sum(user.acknowledged for user in users)
                print(f"{kill} kills, {changes} acknowledged changes, {finished} commands finished")
                print(", ".join(f"{kind} {count}" for kind, count in sorted(cut_off.items())))
    print("Partly done:", {type(each).__name__: each.found_partly_done for each in users[-2:]})
    assert changes > kills
    if kills >= 100:
        assert set(cut_off) >= KINDS


@pytest.mark.parametrize("action", ["upload", *map(long, ("overwrite", "resume", "purge"))])
def test_a_kill_at_each_step_of_a_change(site, action):
    user = User(site.start().new_client(), action)
    for step in itertools.count():
        if action in ("overwrite", "purge"):
            user.put(2 * F, "a/x")
        if action == "purge":
            doomed = site.objects(*("manifests", "blobs"))
            user.delete()
        site.stop(kill=True)
        site.start(die_at=step).process.send_signal(signal.SIGUSR1)
        user.api.get("../../healthz")  # By its reply, the signal has been handled.
        user.attempt(
            {
                "upload": lambda step=step: user.put(2 * F, f"{step}/new"),
                "overwrite": lambda: user.put(9, "a/x"),
                "resume": user.resume,
                "purge": user.empty_trash,
            }[action]
        )
        if action == "purge":
            eventually(lambda doomed=doomed: site.process.poll() or not doomed & site.objects())
        if site.process.poll(0.2) is None:
            break
        site.stop()
        site.start()
        user.check()
    site.stop()
    site.start()
    user.check()
    site.succeed("scrub")
    assert step >= 3


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "action"),
    [
        (DriveUser, "editor_save"),
        (ChunkUser, "chunked_upload"),
        (MultipartUser, "multipart_upload"),
        (Rewinder, "rewind"),
        (Leavers, "hand_over"),
    ],
)
def test_a_kill_at_each_step_of_a_longer_change(site, kind, action):
    worker = kind(site.start(), action)
    for step in itertools.count():
        if kind is DriveUser:
            worker.webdav_put()
        site.stop(kill=True)
        site.start(die_at=step).process.send_signal(signal.SIGUSR1)
        with site.client() as client:
            client.get("../../healthz")  # By its reply, the signal has been handled.
        is_done = worker.attempt(getattr(worker, action))
        site.stop(kill=True)
        site.start()
        worker.check()
        if is_done:
            break
    site.succeed("scrub")
    assert worker.found_partly_done if kind in (Rewinder, Leavers) else step >= 3


@pytest.mark.parametrize(
    ("command", "serving"),
    [
        pytest.param(
            command,
            serving,
            marks=[] if (command, serving) == ("rotate", False) else pytest.mark.long,
        )
        for command in COMMANDS
        for serving in (False, True)
    ],
)
def test_a_kill_at_each_step_of_a_change_of_keys(site, command, serving):
    files, upkeep = {"d/large": noise(F + 1)}, Upkeep(site)
    with site.start().new_client() as api:
        api.store("d/large", files["d/large"])
        if not serving:
            site.stop()
        for step in itertools.count():
            old_key, old = site.key, site.objects("manifests")
            code = upkeep.start(*COMMANDS[command], die_at=step).wait(120)
            upkeep.settle()
            site.succeed("scrub")
            assert not serving or files_of(api) == files
            if code == 0:
                break
            assert code == -signal.SIGKILL
            site.succeed(*upkeep.words, master_key_file=old_key)  # The same command.
            if command == "reencrypt":
                assert site.objects("manifests") - old
            else:
                site.key = upkeep.words[-1]
                assert len(site.objects("rings")) == 2
        if not serving:
            site.start()
        assert files_of(api) == files
    assert step >= 3
    if command == "deep":
        assert min(generation_of(each.read_bytes()) for each in site.objects("manifests")) > step


@pytest.mark.once
def test_a_backup_and_a_restore_can_be_cut_short_and_run_again(site, filled):
    backup, expected = site.folder / "backup", files_of(filled)
    assert site.run("backup", backup, die_at=20).returncode == -signal.SIGKILL
    assert any(path.startswith("store/rings/") for path in files_in(backup))
    assert "was finished" in site.run("restore", backup, data=site.folder / "new").stderr
    site.succeed("backup", backup)
    lose_everything(site)
    assert site.run("restore", backup, die_at=20).returncode == -signal.SIGKILL
    assert site.run("serve", "--port", "0").returncode == 1
    site.succeed("restore", backup)
    site.start()
    assert files_of(filled) == expected


@pytest.mark.once
@pytest.mark.parametrize(
    ("kind", "action"),
    [
        (DriveUser, "webdav_put"),
        (ChunkUser, "chunked_upload"),
        (MultipartUser, "multipart_upload"),
        (Rewinder, "rewind"),
        (Leavers, "hand_over"),
    ],
)
def test_each_check_notices_a_changed_file(shared_site, kind, action):
    worker = kind(shared_site, action)
    assert worker.attempt(getattr(worker, action))
    worker.check()
    api = worker._owner if kind is Leavers else worker.api
    path, content = min(files_of(api).items())
    api.store(path, content[1:] + b"\0")
    with pytest.raises(AssertionError):
        worker.check()
