"""The commands `team` and `invitation`, beside a running server."""

import json

import pytest

from tests.mailbox import PUBLIC_URL, Mailbox
from tests.service.links import Link
from tests.service.signing_in import session_of
from tests.site import PASSWORD


def refusal(site, *arguments, **settings):
    result = site.run(*arguments, **settings)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    return result.stderr


def test_a_team_from_its_start_to_its_end(shared_site, api):
    site, name = shared_site, f"Crew of {api.name}"

    def listed():
        teams = json.loads(site.succeed("team", "list", "--json").stdout)
        return [team for team in teams if team["name"] == name]

    site.succeed("team", "add", f" Old {name} ", "--quota", "1 mb")
    assert "already" in refusal(site, "team", "add", f"OLD {name}")
    site.succeed("team", "change", f"old {name}", "--name", name)
    with site.new_client() as heir:
        for member in (api, heir):
            site.succeed("team", "set-member", name, member.name, "--role", "Write")
        api.store("f", b"plan", space=name)
        link = Link(api, "f", name)
        assert "--links-to" in refusal(site, "team", "set-member", name, api.name, "--role", "read")
        site.succeed("team", "remove-member", name, api.name, "--links-to", heir.name)
        assert api.get("files/f", params={"space": name}).status_code == 404
        assert link.get("/download").content == b"plan"
        [team] = listed()
        members = [{"name": heir.name, "role": "write", "links": 1}]
        assert (team["used"], team["quota"], team["members"]) == (4, 10**6, members)
    assert "no quota" in site.succeed("team", "change", name, "--quota", "None").stderr
    assert "--delete-files" in refusal(site, "team", "delete", name)
    site.succeed("team", "delete", name, "--delete-files")
    assert (listed(), link.get("/download").status_code) == ([], 404)


@pytest.mark.once
def test_an_invitation_is_made_mailed_renewed_and_withdrawn(site):
    def use(result):
        form = {"token": result.stdout.strip().partition("#")[2], "password": PASSWORD}
        with site.client() as browser:
            return browser.post("password-links/use", json=form).is_success

    site.start()
    assert "--admin" in refusal(site, "invitation", "create", "ann")
    assert "--email" in refusal(site, "invitation", "create", "ann", "--admin", "--email", "ann")
    with Mailbox() as mailbox:
        order = ("create", "अनिल", "--admin", "--email", "a@example.org", "--quota", "1MB")
        first = site.succeed("invitation", *order, **mailbox.settings())
        assert first.stdout.startswith(f"{PUBLIC_URL}/password#")
        mail = mailbox.next()
        assert all(part in mail.get_content() for part in ("अनिल", first.stdout.strip()))
    assert site.succeed("invitation", "list").stdout.startswith("अनिल  until ")
    site.succeed("invitation", "revoke", "अनिल")
    assert (use(first), "withdrawn" in site.succeed("invitation", "list").stdout) == (False, True)
    renewed = site.succeed("invitation", "renew", "अनिल")
    assert "was not mailed" in renewed.stderr
    assert (use(renewed), site.succeed("invitation", "list").stdout) == (True, "")
    with session_of(site, "अनिल") as browser:
        account = browser.get("account").json()
        assert (account["is_admin"], account["quota"]) == (True, 10**6)
