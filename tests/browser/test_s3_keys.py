"""S3 keys on the account page, and what an S3 client leaves in the trash."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from playwright.sync_api import expect

from tests.browser.looks import answer, check_looks, line
from tests.browser.manager import dialog, press
from tests.browser.support import open_app


@pytest.fixture
def connect(shared_site, monkeypatch):
    """Makes boto3 clients of the shared server."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    config = Config(s3={"addressing_style": "path"}, retries={"max_attempts": 0}, proxies={})

    def client(access_key, secret_key):
        keys = {"aws_access_key_id": access_key, "aws_secret_access_key": secret_key}
        place = {"endpoint_url": shared_site.url, "region_name": "us-east-1"}
        return closing(boto3.client("s3", config=config, **keys, **place))

    return client


def test_a_key_made_by_keyboard_works_until_it_is_revoked(shared_site, api, visit, connect):
    api.store("photos/a.txt", b"kept")
    page = visit("#account")
    page.get_by_role("button", name="Create key").press("Enter")
    expect(dialog(page, "Create a key").get_by_label("Label")).to_be_focused()
    page.keyboard.type("nightly\n")

    shown = dialog(page, "Your new key")
    expect(shown.get_by_role("button", name="Copy the secret key")).to_be_focused()
    endpoint, access_key, secret_key = (
        shown.get_by_role("textbox", name=name).input_value()
        for name in ("Endpoint", "Access key", "Secret key")
    )
    assert endpoint == shared_site.url
    page.keyboard.press("Tab")
    for client in ("aws --endpoint-url", "rclone config", "restic init"):
        for text in (client, endpoint, access_key, secret_key):
            expect(shown.locator("pre")).to_contain_text(text)
        page.keyboard.press("ArrowDown")
    check_looks(page)
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(shown).to_have_count(0)
    for text in (access_key, "Read and write", "All spaces", "never used"):
        expect(line(page, "nightly")).to_contain_text(text)
    assert secret_key not in page.content()

    with connect(access_key, secret_key) as s3:
        assert s3.get_object(Bucket="photos", Key="a.txt")["Body"].read() == b"kept"
        press(page, "Revoke nightly")
        answer(page, "Revoke")
        expect(page.get_by_text("There are no keys.")).to_be_visible()
        with pytest.raises(ClientError, match="InvalidAccessKeyId"):
            s3.list_buckets()


def test_the_trash_says_when_each_item_goes(shared_site, api, new_page, connect):
    for name in ("by-s3", "by-rest"):
        api.store(f"photos/{name}")
    api.delete("files/photos/by-rest").raise_for_status()
    key = api.post("s3-keys").json()
    with connect(key["access_key"], key["secret_key"]) as s3:
        s3.delete_object(Bucket="photos", Key="by-s3")
    deleted_at = datetime.fromisoformat(api.get("trash").json()["items"][0]["deleted_at"])
    due = deleted_at.astimezone(UTC) + timedelta(days=7)

    page = open_app(new_page(locale="en-US", timezone_id="UTC"), shared_site, api, "#trash")
    expect(line(page, "by-s3")).to_contain_text(f"kept until {due:%b} {due.day}, {due.year}")
    expect(line(page, "by-rest")).to_contain_text("kept with no time limit")

    page.clock.set_fixed_time(due + timedelta(minutes=1))
    page.reload()
    expect(line(page, "by-s3")).to_contain_text("about to be deleted for good")
