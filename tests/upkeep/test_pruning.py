"""Which of a backup's runs are kept, and that they stay whole."""

import itertools
import shutil
import signal
from datetime import UTC, date, datetime, timedelta
from functools import partial
from unittest.mock import Mock

import pytest

from app.maintenance import verification
from app.maintenance.recovery import backup_place, lineage, pruning
from app.maintenance.recovery.backup import back_up
from app.maintenance.recovery.keep_rules import KeepRules
from app.runtime.clock import as_moment
from app.runtime.errors import DiskFullError, StartError
from app.store import revocation_records, snapshots
from app.vault.folder import FolderStore
from app.vault.vault import Vault, version_of
from tests import parts
from tests.site import flip_byte
from tests.support import F, eventually, long, noise
from tests.upkeep.support import Quiet, elsewhere, files_of

pytestmark = pytest.mark.once

DAYS = ("2020-01-10", "2020-01-20", "2020-02-03", "2020-02-04")
RULES = ("--keep-daily", 2, "--keep-monthly", 3)
"""With today's run, these keep the second and the fourth of `DAYS`."""


def kept(days, **rules):
    times = {f"{number:08}": datetime.fromisoformat(day) for number, day in enumerate(days)}
    return [days[int(run)] for run in sorted(KeepRules(**rules).kept(times))]


def test_the_rules_keep_the_last_run_of_each_period_that_has_one():
    nightly = [str(date(2025, 10, 1) + timedelta(day)) for day in range(98)]
    assert kept(nightly, daily=3, weekly=3, monthly=3) == [
        "2025-11-30",
        "2025-12-28",
        "2025-12-31",
        "2026-01-04",  # A Sunday. Its week began in the old year.
        "2026-01-05",
        "2026-01-06",
    ]
    gaps = ["2019-05-01", "2020-05-01T01:00", "2020-05-01T23:00", "2024-05-01"]
    assert kept(gaps, daily=2) == kept(gaps, monthly=2) == gaps[2:]
    assert kept(gaps) == kept(gaps, weekly=1) == gaps[3:]


def test_the_first_run_stays_while_a_rule_has_periods_to_spare():
    hours = [f"2020-05-01T{hour:02}:00" for hour in range(5)]
    assert kept(hours, daily=2) == [hours[0], hours[-1]]


def test_the_last_run_stays_though_the_clock_was_ahead_before():
    assert kept(["2020-05-01", "2090-01-01", "2020-05-02"], daily=1) == ["2020-05-02"]


@pytest.fixture
def history(site, monkeypatch):
    """Makes a run on each of `DAYS`, with a file that no other run has. Gives their names."""
    eventually(lambda: f"{datetime.now():%H:%M}" < "23:57", 200)  # Later runs must share a day.

    def make(place):
        with site.start().new_client() as api, site.open_store() as store:
            make.token, runs = api.token, []
            api.store("always", noise(F + 1))
            for day in DAYS:
                api.store(day, noise(F + 1, day))
                noon = as_moment(datetime.fromisoformat(f"{day}T12:00").replace(tzinfo=UTC))
                monkeypatch.setattr(snapshots, "now", lambda noon=noon: noon)
                runs.append(back_up(store, str(place), Quiet()).snapshot)
                api.delete(f"files/{day}").raise_for_status()
                api.delete("trash").raise_for_status()
        site.stop()
        return runs

    return make


def whole_runs(site, place):
    """The runs, all checked, and how many versions the place holds that none of them lists."""
    with site.open_store() as store, verification.cpu_alone() as cpu:
        backup = Vault(backup_place.objects_at(str(place), store.settings), store.vault.ring)
        runs = sorted(snapshots.names(backup.objects))
        needed = {each for run in runs for each in snapshots.version_ids(backup, run)}
        for version_id in needed:
            verification.check(backup, cpu, version_id)
        return runs, len(set(map(version_of, backup.objects.keys(""))) - needed - {None})


def test_a_kept_run_comes_back_and_the_settings_prune_only_their_own_place(site, history):
    runs, other = history(backup := site.folder / "backup"), site.folder / "usb"
    shutil.copytree(backup, other)
    site.settings |= {"backup_to": str(backup), "backup_keep_monthly": 3, "backup_keep_daily": 1}
    site.succeed("backup", other)
    assert whole_runs(site, other)[0][:4] == runs
    (link := site.folder / "link").symlink_to(backup)
    assert "Pruned 2 earlier runs" in site.succeed("backup", link, "--keep-daily", 2).stderr
    left, unlisted = whole_runs(site, backup)
    assert (left[:-1], unlisted) == ([runs[1], runs[3]], 0)
    with elsewhere(site) as restored:
        restored.succeed("restore", backup, "--snapshot", runs[1])
        found = files_of(restored.start().client(history.token))
    assert found == {"always": noise(F + 1), DAYS[1]: noise(F + 1, DAYS[1])}


@pytest.mark.parametrize("kind", ["folder", long("bucket")])
def test_pruning_that_is_killed_at_any_step_leaves_every_listed_run_whole(site, history, kind):
    place = site.folder / "backup"
    if kind == "bucket":
        bucket = parts.s3().settings()
        place = bucket.pop("store_url")
        site.settings |= {f"backup_{name}": value for name, value in bucket.items()}
    runs, seen = history(place), set()
    shutil.copytree(site.data, data_before := site.folder / "data before")
    with site.open_store() as store:
        objects = backup_place.objects_at(str(place), store.settings)
    before = {key: objects.get(key) for key in objects.keys("")}
    for step in itertools.count():
        code = site.run("backup", place, *RULES, die_at=step).returncode
        left, unlisted = whole_runs(site, place)
        assert {runs[1], runs[3]} <= set(left)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        if (state := (len(set(runs) - set(left)), unlisted)) not in seen and state[0]:
            site.succeed("backup", place, *RULES)
            left, unlisted = whole_runs(site, place)
            assert (left[:-1], unlisted) == ([runs[1], runs[3]], 0)
        seen.add(state)
        now = set(objects.keys(""))
        objects.delete_many(now - before.keys())
        for key in before.keys() - now:
            objects.put(key, before[key])
        shutil.rmtree(site.data)
        shutil.copytree(data_before, site.data)
    assert {(0, 0), (1, 1), (2, 2)} <= seen


def test_a_run_that_cannot_be_read_stops_the_rules_until_it_is_abandoned(site, history):
    runs = history(backup := site.folder / "backup")
    flip_byte(backup / "store" / "snapshots" / runs[1], -1)
    result = site.run("backup", backup, *RULES)
    advice = f"--abandon {runs[1]} --keep-daily 2 --keep-monthly 3"
    assert (result.returncode, advice in result.stderr) == (1, True)
    assert len(list(backup.glob("store/snapshots/*"))) == 5
    site.succeed("backup", backup, *advice.split())
    left, unlisted = whole_runs(site, backup)
    assert (left[:-1], unlisted) == ([runs[0], runs[3]], 0)


def test_runs_of_another_catalogue_are_abandoned_once_and_then_follow_the_rules(site, history):
    runs = history(backup := site.folder / "backup")
    with elsewhere(site) as earlier:
        earlier.succeed("restore", backup, "--snapshot", runs[0])
        result = earlier.run("backup", backup, *RULES)
        assert (result.returncode, f"--abandon {runs[3]} " in result.stderr) == (1, True)
        earlier.succeed("backup", backup, *RULES, "--abandon", runs[3])
        earlier.succeed("backup", backup, *RULES)
    assert whole_runs(site, backup)[0][:-1] == [runs[1], runs[3]]


def test_fewer_runs_can_be_kept_on_a_disk_that_is_full(site, history, monkeypatch):
    runs, draft = history(backup := site.folder / "backup"), FolderStore.draft

    def draft_if_room(objects, *arguments):
        if objects.root == backup / "store" and runs[0] in snapshots.names(objects):
            raise DiskFullError
        return draft(objects, *arguments)

    monkeypatch.setattr(FolderStore, "draft", draft_if_room)
    with site.open_store() as store:
        with pytest.raises(StartError, match="keep fewer runs"):
            back_up(store, str(backup), Quiet(), prune=True, rules=KeepRules(daily=9))
        assert whole_runs(site, backup) == (runs, 0)
        done = back_up(store, str(backup), Quiet(), prune=True, rules=KeepRules(monthly=2))
    assert whole_runs(site, backup) == ([runs[1], done.snapshot], 0)


def test_a_full_disk_does_not_prune_the_runs_that_damage_has_held(site, filled, monkeypatch):
    backup, rules = site.folder / "backup", KeepRules(daily=1)
    with site.open_store() as store:
        run = partial(back_up, store, str(backup), Quiet(), prune=True, rules=rules)
        sound = run().snapshot
        flip_byte(site.blob_of(filled.store("exact", noise(2 * F))), 999)
        damaged = run().snapshot
        monkeypatch.setattr(snapshots, "write", Mock(side_effect=DiskFullError))
        for abandon, left in ((None, {sound, damaged}), (f" {sound.upper()}\n", {damaged})):
            with pytest.raises(StartError, match="is full"):
                run(abandon=abandon)
            assert {path.name for path in backup.glob("store/snapshots/*")} == left


def before_first(monkeypatch, owner, name, action):
    real, actions = getattr(owner, name), [action]

    def call(*arguments, **more):
        while actions:
            actions.pop()()
        return real(*arguments, **more)

    monkeypatch.setattr(owner, name, call)


@pytest.mark.parametrize(
    ("interrupted", "owner", "step"),
    [
        ("live", revocation_records, "copy_to"),
        ("copy", pruning, "prune"),
        ("copy", lineage, "change"),
    ],
    ids=["pruned during a run", "a run before pruning", "a run during pruning"],
)
def test_a_restored_copy_that_prunes_at_the_same_time_leaves_every_run_whole(
    site, filled, monkeypatch, interrupted, owner, step
):
    backup, made = str(site.folder / "backup"), {}
    site.succeed("backup", backup)
    with elsewhere(site) as other:
        other.succeed("restore", backup)
        filled.store("new", noise(F + 1, "new"))
        with site.open_store() as live, other.open_store() as copy:
            work = {
                "live": lambda: made.update(live=back_up(live, backup, Quiet())),
                "copy": lambda: made.update(copy=back_up(copy, backup, Quiet(), prune=True)),
            }
            first = work.pop(interrupted)
            before_first(monkeypatch, owner, step, *work.values())
            first()
    assert {each.snapshot for each in made.values()} <= set(whole_runs(site, backup)[0])
