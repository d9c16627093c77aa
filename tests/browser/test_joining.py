"""Joining and leaving: invitations, reset links, passkeys, single sign-on and the hand-over."""

import re

import pyotp
import pytest
from playwright.sync_api import expect

from tests.browser.looks import answer, check_looks, choose, line
from tests.browser.manager import press, row
from tests.browser.support import open_app
from tests.mailbox import Mailbox
from tests.provider import Provider
from tests.service.links import Link
from tests.service.signing_in import NEW_PASSWORD, age_sessions
from tests.site import PASSWORD, Site

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """A server with mail and a provider, which requires a second factor."""
    with (
        Provider(tmp_path_factory.mktemp("provider")) as provider,
        Mailbox() as box,
        Site(tmp_path_factory.mktemp("office")) as site,
    ):
        settings = box.settings(**provider.register(site, "localhost"), oidc_name="Studio ID")
        site.start(**settings, require_second_factor=True, oidc_new_accounts=True)
        site.home, site.box, site.provider = f"{settings['public_url']}/", box, provider
        with site.new_client(admin=True) as site.admin:
            yield site


def plug_in_authenticator(page):
    debugger = page.context.new_cdp_session(page)
    debugger.send("WebAuthn.enable")
    abilities = dict.fromkeys(("hasResidentKey", "hasUserVerification", "isUserVerified"), True)
    options = {"protocol": "ctap2", "transport": "internal", **abilities}
    debugger.send("WebAuthn.addVirtualAuthenticator", {"options": options})


def choose_password(page, password):
    expect(page.get_by_label("Password", exact=True)).to_be_focused()
    for key in ("Tab", "Enter"):
        page.keyboard.insert_text(password)
        page.keyboard.press(key)


def expect_inside(page, name):
    expect(page.locator("#person")).to_contain_text(name)


def answer_for_provider(page, office, name):
    """Gives the list of the addresses at which the provider gets asked."""
    asked = []

    def at_provider(route):
        asked.append(route.request.url)
        route.fulfill(status=302, headers={"location": office.provider.approve(asked[-1], name)})

    office.provider.describe(name, preferred_username=name.title())
    page.route(re.compile(re.escape(office.provider.url)), at_provider)
    return asked


@pytest.mark.parametrize("looks", [False, pytest.param(True, marks=pytest.mark.long)])
def test_someone_is_invited_and_later_hands_over(page, new_page, shared_site, admin, api, looks):
    name, look = "observer" if looks else "newcomer", check_looks if looks else lambda _: None
    open_app(page, shared_site, admin, "#admin")
    press(page, "Invite")
    dialog = answer(page, "Invite", Name=name, Mail_address="new at example.org")
    expect(dialog.get_by_role("alert")).to_contain_text("Write one mail address")
    look(page)
    answer(page, "Invite", Mail_address="new@example.org")
    url = page.get_by_role("textbox", name="Link").input_value()
    look(page)
    press(page, "Done")
    expect(line(page, name)).to_contain_text("Invited")

    guest = new_page()
    guest.goto(f"{url}.")
    expect(guest.get_by_label("Name")).to_have_value(name)
    look(guest)
    choose_password(guest, PASSWORD)
    expect_inside(guest, name)
    guest.goto(f"{shared_site.url}/#account")
    expect(line(guest, "This browser")).to_contain_text("from 127.0.0.1")
    expect(line(guest, "Mail address")).to_contain_text("new@example.org")
    guest.goto(url)
    expect(guest.get_by_role("alert")).to_contain_text("has been used")

    api.store("proofs/a.jpg", b"proof")
    link = Link(api, "proofs")
    choose(page, api.name, "Delete")
    press(page, "Hand over files and links first")
    page.get_by_label("Give them to").select_option(label=name)
    look(page)
    expect(page.get_by_text(f"This also disables {api.name}")).to_be_visible()
    press(page, "Hand over")
    expect(page.get_by_role("dialog")).to_have_count(1)
    expect(page.get_by_role("dialog")).to_contain_text(f"{name} got 1 file, 1 link")
    expect(page.get_by_role("dialog")).to_contain_text("(0 B)")
    answer(page, "Delete account", Type_the=api.name)
    expect(page.get_by_text(f"Deleted {api.name}.")).to_be_visible()
    assert link.get("/download/a.jpg").content == b"proof"
    guest.goto(shared_site.url)
    expect(row(guest, f"From {api.name}")).to_be_visible()


def test_a_forgotten_password_is_reset_by_mail(page, office):
    form = {"name": "di", "password": PASSWORD, "email": "di@example.org"}
    office.admin.post("accounts", json=form).raise_for_status()
    page.goto(office.home)
    press(page, "Forgot your password?")
    answer(page, "Mail me a link", name_or_mail_address="Di@example.org")
    page.goto(office.box.next_link())
    choose_password(page, NEW_PASSWORD)
    expect(page.get_by_role("heading", name="Protect your account")).to_be_visible()


@pytest.mark.long
def test_a_passkey_is_required_and_outlasts_a_forgotten_password(page, office):
    plug_in_authenticator(page)
    office.admin.post("invitations", json={"name": "ann", "email": "ann@example.org"})
    page.goto(office.box.next_link())
    choose_password(page, PASSWORD)
    expect(page.get_by_role("button", name="Add a passkey")).to_be_visible()
    check_looks(page)
    press(page, "Add a passkey")
    answer(page, "Continue", Label="Laptop")
    expect_inside(page, "ann")

    press(page, "Sign out")
    press(page, "Forgot your password?")
    answer(page, "Mail me a link", name_or_mail_address="Ann@example.org")
    page.goto(office.box.next_link())
    choose_password(page, NEW_PASSWORD)
    page.get_by_role("link", name="Go to the sign-in page").click()
    page.goto(f"{office.home}#account")
    page.get_by_label("Name").fill("ann")
    page.get_by_label("Password").fill(NEW_PASSWORD)
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("Use your passkey")
    check_looks(page)
    page.keyboard.press("Enter")
    expect(line(page, "Laptop")).to_contain_text("last used")

    press(page, "Add passkey")
    dialog = answer(page, "Continue", Label="Again", Your_password=NEW_PASSWORD)
    expect(dialog.get_by_role("alert")).to_contain_text("has a passkey for your account already")
    press(dialog, "Cancel")
    press(page, "Remove Laptop")
    answer(page, "Remove", Your_password=NEW_PASSWORD)
    expect(page.get_by_role("heading", name="Protect your account")).to_be_visible()


def test_single_sign_on_and_a_passkey_lead_back_to_where_the_user_was(page, office):
    plug_in_authenticator(page)
    answer_for_provider(page, office, "bo")
    page.goto(office.home)
    press(page, "Continue with Studio ID")
    press(page, "Add a passkey")
    answer(page, "Continue", Label="Laptop")
    expect_inside(page, "bo")
    page.goto(f"{office.home}#account")
    page.context.clear_cookies()
    page.reload()
    press(page, "Continue with Studio ID")
    expect(page.get_by_role("alert")).to_contain_text("Use your passkey")
    page.keyboard.press("Enter")
    expect(line(page, "Laptop")).to_contain_text("last used")


@pytest.mark.long
def test_an_account_from_the_provider_signs_in_afresh_and_gets_a_password(page, office):
    asked = answer_for_provider(page, office, "cy")
    page.goto(f"{office.home}sso?error=access_denied&error_description=Call+this+number")
    expect(page.get_by_role("alert")).to_have_text(re.compile("cancelled or refused.$"))
    page.goto(f"{office.home}#account")
    press(page, "Continue with Studio ID")
    press(page, "Use an authenticator app")
    press(page, "Continue")
    app = pyotp.TOTP(page.locator(".totp-key").inner_text().replace(" ", ""))
    answer(page, "Turn on", Code=app.now())
    code = page.locator(".codes li").first.inner_text()
    press(page, "I have saved them")
    expect(line(page, "Single sign-on")).to_contain_text("Connected")
    check_looks(page)

    press(page, "Set a password")
    age_sessions(office)
    answer(page, "Set a password", New_password=PASSWORD, Repeat_it=PASSWORD)
    press(page, "Sign in again")
    expect(page.get_by_label("Code")).to_be_focused()
    assert "prompt=login" in asked[-1]
    check_looks(page)
    page.keyboard.type(f"{code}\n")
    press(page, "Set a password")
    answer(page, "Set a password", New_password=PASSWORD, Repeat_it=PASSWORD)
    press(page, "Disconnect")
    answer(page, "Disconnect", Your_password=PASSWORD)
    press(page, "Connect")
    answer(page, "Continue", Your_password=PASSWORD)
    expect(line(page, "Single sign-on").get_by_text("Connected", exact=True)).to_be_visible()
