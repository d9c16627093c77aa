"""The audit log's page."""

import json

from playwright.sync_api import expect

from tests.browser.looks import HOSTILE, check_looks, shorten_listings
from tests.browser.support import open_app


def test_an_administrator_filters_pages_and_exports_the_log(page, shared_site, api):
    api.store(f"papers/{HOSTILE}")
    api.move(f"papers/{HOSTILE}", "kept.txt")
    api.fetch("kept.txt")
    api.get("accounts")
    lines = page.locator(".records > li")
    shorten_listings(page, 3)
    with shared_site.new_client(admin=True) as admin:
        open_app(page, shared_site, admin)
    page.get_by_role("link", name="Audit log").click()
    page.get_by_label("Account", exact=True).fill(api.name)
    page.get_by_label("From", exact=True).fill("2020-01-01T00:00")
    page.get_by_role("button", name="Search").click()
    expect(lines).to_contain_text(["Denied", "file.read", f"papers/{HOSTILE} → kept.txt"])
    page.get_by_role("button", name="Show more").click()
    expect(lines).to_have_count(4)
    expect(page.get_by_role("button", name="Show more")).to_have_count(0)
    check_looks(page)

    page.get_by_label("Action").select_option("file.write")
    page.get_by_label("Path").fill("papers")
    page.get_by_label("Path").press("Enter")
    expect(lines).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export JSON lines").click()
    event = json.loads(download.value.path().read_text())
    assert (download.value.suggested_filename, event["path"]) == (
        "audit.jsonl",
        f"papers/{HOSTILE}",
    )
    lines.get_by_role("button").click()
    expect(page.get_by_role("dialog")).to_contain_text(event["request_id"])


def test_a_name_finds_who_fetched_a_file_and_its_id_finds_the_rest(page, shared_site, api):
    with shared_site.new_client(admin=True) as admin:
        team = admin.post("teams", json={"name": "Accounting"}).json()["id"]
        admin.put(f"teams/{team}/members/{api.name}", json={"role": "write"})
        token = api.post("tokens", json={"label": "laptop"}).json()["token"]
        api.store("plans/draft.txt", space=team)
        with shared_site.client(token) as laptop:
            laptop.fetch("plans/draft.txt", space=team)
        renaming = {"from": "plans/draft.txt", "to": "plans/Budget.txt"}
        api.post("move", json=renaming, params={"space": team})
        api.get("archives/plans", params={"space": team})
        admin.delete(f"teams/{team}", params={"delete_files": True}).raise_for_status()
        open_app(page, shared_site, admin)
    lines = page.locator(".records > li")
    page.get_by_role("link", name="Audit log").click()
    page.get_by_label("Action").select_option("file.read")
    page.get_by_label("Path").fill("budget.txt")
    page.get_by_label("Path").press("Enter")
    expect(lines).to_have_count(2)
    expect(lines).to_contain_text(["in a zip", "with “laptop”"])
    expect(lines).to_contain_text(["Accounting", "Accounting"])
    lines.last.get_by_role("button").click()
    page.get_by_role("dialog").get_by_role("link").click()
    expect(lines).to_contain_text(["file.read", "item.move", "file.read", "file.write"])
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_label("Item id")).not_to_be_empty()
