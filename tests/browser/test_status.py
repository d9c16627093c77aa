"""The server's status, on the admin page."""

from playwright.sync_api import expect

from tests.browser.looks import check_looks, line
from tests.browser.support import open_app


def test_an_administrator_sees_what_needs_doing_until_it_is_done(site, page):
    place = site.folder / "<b>disk" / "backup"
    with site.start().new_client(admin=True) as admin:
        admin.store("f", bytes(2048))
    assert site.run("backup", place).returncode == 1
    status = open_app(page, site, admin, "#admin").get_by_role("region", name="Server status")
    expect(line(status, "None has been made")).to_contain_text(f"no folder {place.parent}")
    expect(line(status, "Master key")).to_contain_text("Needs attention")
    expect(line(status, "Master key").locator("code")).to_have_text("strongroom key export FILE")
    expect(line(status, "Data disk")).to_contain_text("iB free of")
    expect(line(status, "Stored")).to_contain_text("2.0 KiB")
    check_looks(page)

    place.parent.mkdir()
    for command in (["backup", place], ["scrub"], ["key", "export"]):
        site.succeed(*command)
    page.reload()
    for text in ("The last good one was", "The last good scrub was", "It was exported"):
        expect(line(status, text)).to_be_visible()
        expect(line(status, text).locator(".badge")).to_have_count(0)
