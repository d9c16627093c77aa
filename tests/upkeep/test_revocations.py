"""Access that was ended stays ended, whichever older catalogue comes back."""

import shutil

import pytest
from sqlalchemy import select

from app.db.schema import garbage
from tests.service.links import Link
from tests.service.signing_in import NEW_PASSWORD, session_of, sign_in, sql, turn_totp_on
from tests.site import PASSWORD, flip_byte
from tests.support import eventually, long
from tests.upkeep.support import lose_catalogue, lose_everything, wake_clean_up


class Office:
    """Many kinds of access, each of which `end` ends in its own way."""

    def __init__(self, site):
        self.site, self.admin = site.start(), site.new_client(admin=True)
        names = ("ann", "robbed", "disabled", "deleted", "removed", "lowered", "guarded")
        self.people = {name: site.new_client() for name in names}
        self.people["demoted"] = site.new_client(admin=True)
        ann, robbed = self.people["ann"], self.people["robbed"]
        for team in ("crew", "closed"):
            self.admin.post("teams", json={"name": team}).raise_for_status()
            for name in ("ann", "removed", "lowered"):
                self._set_role(team, name, "write")
        for person in self.people.values():
            person.store("f")
        ann.store("purged")
        ann.store("f", space="crew")
        self.tokens = {"kept": ann.post("tokens").json(), "revoked": ann.post("tokens").json()}
        with site.client(self.tokens["revoked"]["token"]) as parent:
            self.tokens["child"] = parent.post("tokens").json()
        self.links = {
            "kept": Link(ann, "f"),
            "revoked": Link(ann, "f"),
            "used up": Link(ann, "f", max_downloads=1),
            "purged": Link(ann, "purged"),
            "robbed": Link(robbed, "f"),
            "removed": Link(self.people["removed"], "f", space="crew"),
            "handed over": Link(self.people["lowered"], "f", space="crew"),
        }
        self.laptop = site.client()
        sign_in(self.laptop, robbed.name).raise_for_status()

    def _set_role(self, team, name, role, **more):
        route = f"teams/{team}/members/{self.people[name].name}"
        self.admin.put(route, json={"role": role, **more}).raise_for_status()

    def end(self):
        admin, ann = self.admin, self.people["ann"]
        name = {role: person.name for role, person in self.people.items()}
        ann.delete(f"tokens/{self.tokens['revoked']['id']}")
        ann.delete(f"shares/{self.links['revoked'].id}")
        self.links["used up"].get("/download")
        ann.delete("files/purged")
        ann.delete("trash")
        with session_of(self.site, name["robbed"]) as phone:
            form = {"password": PASSWORD, "new_password": NEW_PASSWORD, "links": True}
            phone.post("account/revoke-access", json=form)
        admin.patch(f"accounts/{name['disabled']}", json={"disabled": True})
        admin.patch(f"accounts/{name['demoted']}", json={"is_admin": False})
        admin.delete(f"accounts/{name['deleted']}", params={"delete_files": True})
        admin.delete(f"teams/crew/members/{name['removed']}")
        self._set_role("crew", "lowered", "read", links_to=name["ann"])
        admin.delete("teams/closed")
        _, (self.spent_code, *_) = turn_totp_on(self.people["guarded"])
        with self.site.client() as browser:
            sign_in(browser, name["guarded"], code=self.spent_code).raise_for_status()

    def open_ways(self):
        people, site = self.people, self.site
        replies = {f"link {name}": link.get() for name, link in self.links.items()}
        replies |= {name: person.get_file("f") for name, person in people.items()}
        replies["stolen session"] = self.laptop.get("account")
        replies["demoted's rights"] = people["demoted"].get("accounts")
        replies["closed team"] = people["ann"].get("folders", params={"space": "closed"})
        for name in ("removed", "lowered"):
            replies[f"{name} reads"] = people[name].get_file("f", params={"space": "crew"})
            replies[f"{name} writes"] = people[name].put("folders/d", params={"space": "crew"})
        with site.client() as client:
            for name, token in self.tokens.items():
                headers = {"Authorization": f"Bearer {token['token']}"}
                replies[f"token {name}"] = client.get("account", headers=headers)
            replies["old password"] = sign_in(client, people["robbed"].name)
            replies["new password"] = sign_in(client, people["robbed"].name, NEW_PASSWORD)
            replies["no code"] = sign_in(client, people["guarded"].name)
            replies["spent code"] = sign_in(client, people["guarded"].name, code=self.spent_code)
        return {name for name, reply in replies.items() if reply.is_success}


STILL_OPEN = {
    *("ann", "removed", "lowered", "guarded", "demoted", "lowered reads", "new password"),
    *("token kept", "link kept", "link handed over"),
}


@pytest.fixture
def office(site):
    office = Office(site)
    yield office
    for client in (office.admin, office.laptop, *office.people.values()):
        client.close()


@pytest.mark.parametrize(
    "way", [long("restart"), "rebuild", long("restore"), "restore an earlier run"]
)
def test_what_was_ended_stays_ended(site, office, way):
    backup = site.folder / "backup"
    site.succeed("snapshot")
    site.succeed("backup", backup)
    first_run = site.succeed("restore", backup, "--list").stdout.split()[0]
    office.end()
    if way == "restart":
        site.stop()
    elif way == "rebuild":
        lose_catalogue(site)
        assert "later changes to access" in site.succeed("rebuild").stderr
    elif way == "restore":
        lose_catalogue(site)
        assert "can't know" not in site.succeed("restore", backup).stderr
    else:
        site.succeed("backup", backup)
        lose_everything(site)
        assert "can't know" in site.succeed("restore", backup, "--snapshot", first_run).stderr
    site.start()
    assert office.open_ways() == STILL_OPEN
    if way.startswith("restore"):  # Its files are back, for an administrator to enable.
        listed = {each["name"]: each for each in office.admin.get("accounts").json()["items"]}
        deleted = listed[office.people["deleted"].name]
        assert (deleted["disabled"], deleted["used"]) == (True, 1)


@pytest.mark.sqlite
def test_a_catalogue_that_is_put_back_by_hand_undoes_nothing(site, office, tmp_path):
    sql(site, "VACUUM INTO ?", str(tmp_path / "copy"))
    office.end()
    lose_catalogue(site)
    shutil.copy(tmp_path / "copy", site.data / "catalogue.sqlite3")
    site.start()
    assert office.open_ways() == STILL_OPEN


def test_access_that_is_given_afterwards_is_kept(site, filled):
    site.succeed("user", "revoke", filled.name)
    token = site.succeed("token", "create", filled.name).stdout.strip()
    site.succeed("snapshot")
    lose_catalogue(site)
    site.succeed("rebuild")
    with site.start().client(token) as later:
        assert (later.get("account").status_code, filled.get("account").status_code) == (200, 401)


def test_a_new_root_key_carries_them_over(site, filled):
    site.succeed("backup", site.folder / "backup")
    site.succeed("user", "revoke", filled.name)
    site.succeed("key", "rotate", "--deep")
    [record] = site.objects("revocations")
    assert int.from_bytes(record.read_bytes()[1:5]) == 2
    lose_catalogue(site)
    site.succeed("restore", site.folder / "backup")
    site.start()
    assert filled.get("account").status_code == 401


def test_a_damaged_record_is_mended_by_scrub_or_else_stops_the_start(site, filled):
    site.succeed("snapshot")
    site.succeed("user", "revoke", filled.name)
    [record] = site.objects("revocations")
    sound = record.read_bytes()
    flip_byte(record, -1)
    site.succeed("scrub")
    assert record.read_bytes() == sound

    flip_byte(record, -1)
    lose_catalogue(site)
    for command in (["rebuild"], ["serve", "--port", "0"]):
        result = site.run(*command)
        assert (result.returncode, "may be open" in result.stdout + result.stderr) == (1, True)


@pytest.mark.folder
def test_a_revocation_that_the_store_refuses_holds_and_is_stored_later(site, filled):
    token = filled.post("tokens").json()
    (site.data / "store" / "revocations").write_bytes(b"in the way")
    refused = filled.delete(f"tokens/{token['id']}")
    assert (refused.status_code, "is in force" in refused.text) == (503, True)
    assert len(filled.get("tokens").json()["items"]) == 1
    (site.data / "store" / "revocations").unlink()
    wake_clean_up(filled)
    eventually(lambda: site.objects("revocations"))


def test_a_rebuild_lets_no_link_show_or_take_more(site):
    with site.start().new_client() as api:
        paths = ("renamed/f", "outer/inner/f", "trashed/f", "still/f", "file", "binned", "back")
        ids = {path: api.store(path)["id"] for path in paths}
        links = {path: Link(api, path.removesuffix("/f")) for path in paths}
        drop = Link(api, "still", kind="drop", max_bytes=10)
        site.succeed("snapshot")
        for name in ("renamed", "outer", "file"):
            api.move(name, f"new {name}").raise_for_status()
        for route in ("folders/trashed", "files/binned", "files/back"):
            api.delete(route).raise_for_status()
        api.post(f"trash/{ids['back']}/restore").raise_for_status()
        for folder in ("renamed", "outer/inner", "trashed"):
            api.store(f"{folder}/never shared")
        drop.request("PUT", "/files/all", content=bytes(10)).raise_for_status()
        site.stop(kill=True)
        lose_catalogue(site)
        site.succeed("rebuild")
        site.start()
        live = {path for path, link in links.items() if link.get().is_success}
        assert (live, drop.get().json()["bytes_left"]) == ({"still/f", "file", "back"}, 0)


def test_a_rebuild_revives_no_link_that_was_ended_in_another_space(site):
    admin, member = site.start().new_client(admin=True), site.new_client()
    admin.post("teams", json={"name": "crew"}).raise_for_status()
    for each, role in ((admin, "manage"), (member, "write")):
        admin.put(f"teams/crew/members/{each.name}", json={"role": role}).raise_for_status()
    member.store("own")
    member.store("ours", space="crew")
    links = [Link(member, "own"), Link(member, "ours", space="crew")]
    site.succeed("snapshot")
    order = {"from": "own", "to": "own", "from_space": ""}
    member.post("move", params={"space": "crew"}, json=order).raise_for_status()
    admin.move("ours", "ours", from_space="crew").raise_for_status()
    admin.put(f"teams/crew/members/{member.name}", json={"role": "read"}).raise_for_status()
    assert [link.get().status_code for link in links] == [404, 200]
    lose_catalogue(site)
    site.succeed("rebuild")
    site.start()
    assert [link.get().status_code for link in links] == [404, 404]


@pytest.mark.sqlite
def test_a_command_on_an_old_catalogue_is_not_undone_by_earlier_records(site, filled, tmp_path):
    sql(site, "VACUUM INTO ?", str(tmp_path / "copy"))
    form = {"current_password": PASSWORD, "new_password": "the thief's own"}
    filled.put("account/password", json=form).raise_for_status()
    lose_catalogue(site)
    shutil.copy(tmp_path / "copy", site.data / "catalogue.sqlite3")
    site.succeed("user", "rescue", filled.name, "--password-stdin", stdin=f"{NEW_PASSWORD}\n")
    with site.start().client() as browser:
        tried = (sign_in(browser, filled.name, each) for each in ("the thief's own", NEW_PASSWORD))
        assert [reply.status_code for reply in tried] == [401, 201]


def test_a_rebuild_shows_nobody_what_was_taken_out_of_their_folder(site):
    with site.start().new_client() as api:
        for path in ("public/oops", "kept/f", "backups/f"):
            api.store(path)
        link, other = Link(api, "public"), Link(api, "kept")
        token = api.post("tokens", json={"path": "backups"}).json()["token"]
        site.succeed("snapshot")
        api.delete("files/public/oops")
        api.move("kept/f", "kept/g")
        api.move("backups", "old backups")
        api.store("backups/private")
        lose_catalogue(site)
        site.succeed("rebuild")
        site.start()
        assert (api.fetch("public/oops"), link.get("/download/oops").status_code) == (b"x", 404)
        assert other.get("/download/f").status_code == 200
        assert site.client(token).get_file("private").status_code == 401


def _has_garbage(site):
    with site.open_store() as store:
        return store.catalogue.read_now(lambda db: db.execute(select(garbage)).first()) is not None


@pytest.mark.parametrize("way", ["rebuild a backup", long("restore two runs")])
def test_a_link_does_not_show_a_deleted_file_that_an_earlier_run_brings_back(site, way):
    backup = site.folder / "backup"
    with site.start().new_client() as api:
        for path in ("early/deep/oops", "late/oops", "kept/f"):
            api.store(path)
        links = {name: Link(api, name) for name in ("early", "kept")}
        site.succeed("backup", backup)
        first_run = site.succeed("restore", backup, "--list").stdout.split()[0]
        for route in ("files/early/deep/oops", "files/late/oops", "trash"):
            api.delete(route).raise_for_status()
        links |= {"late": Link(api, "late"), "drop": Link(api, "late", kind="drop")}
        eventually(lambda: not _has_garbage(site))
        site.succeed("backup", backup)
        lose_everything(site)
        if way == "rebuild a backup":
            site.data = backup
            site.settings.pop("store_url", None)
            result = site.succeed("rebuild")
        else:
            site.succeed("restore", backup, "--snapshot", first_run)
            lose_catalogue(site)
            site.succeed("restore", backup)
            result = site.succeed("rebuild", "--keep")
        site.start()
        assert api.fetch("early/deep/oops") == api.fetch("late/oops") == b"x"
        assert {name for name, link in links.items() if link.get().is_success} == {"kept", "drop"}
        assert result.stdout.count("ended: ") == 2


def test_a_link_shows_what_was_uploaded_to_its_folder_after_the_snapshot(site, filled):
    link = Link(filled, "notes")
    filled.delete("folders/notes/deep").raise_for_status()
    site.succeed("snapshot")
    filled.store("notes/new")
    lose_catalogue(site)
    site.succeed("rebuild")
    site.start()
    assert link.get("/download/new").status_code == 200
