"""The main journeys, in Firefox."""

from tests import pictures
from tests.browser import firefox
from tests.browser.firefox import CONTROL, ENTER, ESCAPE, F2, RIGHT
from tests.site import PASSWORD
from tests.support import EPOCH, eventually, noise

NAME, MENU_ITEM = ".lines .name a", "[role=menuitem]"
DELAY_READING = """
  const read = Blob.prototype.arrayBuffer, waiting = new Promise((go) => (window.goOn = go));
  Blob.prototype.arrayBuffer = function () { return waiting.then(() => read.call(this)); };
"""
REFUSALS = 'return document.querySelector(".queue").innerText.match(/been changed/g) ?? []'


def sign_in(browser, site, api):
    browser.send("Navigate", url=site.url)
    browser.click("input[name=name]")
    browser.type(api.name)
    browser.click("input[name=password]")
    browser.type(PASSWORD + ENTER)
    browser.find(".tools button", "Upload")


def choose(browser, *paths):
    browser.click(".tools button", "Upload")
    browser.click(MENU_ITEM, "Upload files")
    browser.choose_files(*paths)


def test_from_signing_in_to_a_clients_download(shared_site, api, tmp_path):
    files = {
        "a.jpg": pictures.photo(),
        "b.pdf": pictures.pdf(),
        "c.txt": "这是一个用于测试的中文文本文件。".encode("gbk"),
        "large я.bin": noise(EPOCH + 1),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    def expect_saved(name, content):
        path = browser.downloads / name
        eventually(lambda: path.exists() and path.read_bytes() == content)

    with firefox.launch(tmp_path) as browser:
        sign_in(browser, shared_site, api)
        choose(browser, *(tmp_path / name for name in files))
        browser.find(".queue h2", "4 files uploaded")
        browser.click(".queue button", "Close")
        assert {name: api.fetch(name) for name in api.names()} == files

        browser.click(NAME, "large", button=2)
        browser.click(MENU_ITEM, "Download")
        expect_saved("large я.bin", files["large я.bin"])
        browser.type(F2)
        browser.find("dialog input")
        browser.type("renamed" + ENTER)
        browser.find("[aria-selected=true]", "renamed.bin")
        browser.type("z", holding=CONTROL)
        browser.find(NAME, "large")
        api.store("from a colleague")
        browser.find(NAME, "from a colleague")

        browser.click("button", "Show as a grid")
        browser.find(".thumbnail img")
        browser.click(NAME, "a.jpg")
        browser.find(".viewer img")
        browser.type(RIGHT)
        browser.find(".viewer iframe")
        browser.click(".viewer button", "Next")
        browser.find(".viewer pre", "中文文本")
        browser.type(ESCAPE)
        browser.find("[aria-selected=true]", "c.txt")

        link = api.post("shares", json={"path": "a.jpg"}).json()["url"]
        browser.send("Navigate", url=link)
        browser.click(".primary", "Download")
        expect_saved("a.jpg", files["a.jpg"])


def test_files_that_change_once_they_are_chosen_spoil_no_others(shared_site, api, tmp_path):
    """Together they keep their length, so only the app can notice."""
    for name in "abc":
        (tmp_path / name).write_text(name * 10)
    with firefox.launch(tmp_path) as browser:
        sign_in(browser, shared_site, api)
        browser.evaluate(DELAY_READING)
        choose(browser, *(tmp_path / name for name in "abc"))
        browser.find(".queue")
        (tmp_path / "a").write_text("a" * 14)
        (tmp_path / "c").write_text("c" * 6)
        browser.evaluate("window.goOn()")
        eventually(lambda: len(browser.evaluate(REFUSALS)) == 2 and api.names())
    assert {name: api.fetch(name) for name in api.names()} == {"b": b"b" * 10}


DELAY_CREATION = """
  const real = window.fetch, waiting = new Promise((go) => (window.goOn = go));
  window.fetch = (url, how) => (how?.method === "POST" ? waiting : Promise.resolve())
    .then(() => real(url, how));
"""


def test_a_large_file_that_changes_its_length_is_refused(shared_site, api, tmp_path):
    size = 5 << 20
    for name in ("grows", "shrinks", "stays"):
        (tmp_path / name).write_bytes(bytes(size))
    with firefox.launch(tmp_path) as browser:
        sign_in(browser, shared_site, api)
        browser.evaluate(DELAY_CREATION)
        choose(browser, *(tmp_path / name for name in ("grows", "shrinks", "stays")))
        browser.find(".queue")
        (tmp_path / "grows").write_bytes(b"x" * (size + 1))
        (tmp_path / "shrinks").write_bytes(b"x" * (size - 1))
        browser.evaluate("window.goOn()")
        eventually(lambda: len(browser.evaluate(REFUSALS)) == 2 and api.names())
    assert {name: api.fetch(name) for name in api.names()} == {"stays": bytes(size)}


HOLD_REPLIES = """
  const send = XMLHttpRequest.prototype.send, waiting = new Promise((go) => (window.goOn = go));
  window.pieces = 0;
  XMLHttpRequest.prototype.send = function (body) {
    const done = this.onloadend;
    this.onloadend = () => { window.pieces += 1; waiting.then(done); };
    send.call(this, body);
  };
"""


def test_a_large_file_that_is_rewritten_between_its_pieces_is_refused(shared_site, api, tmp_path):
    content = noise(65 << 20)
    for name in ("rewritten", "stays"):
        (tmp_path / name).write_bytes(content)
    with firefox.launch(tmp_path) as browser:
        sign_in(browser, shared_site, api)
        browser.evaluate(HOLD_REPLIES)
        choose(browser, tmp_path / "rewritten", tmp_path / "stays")
        eventually(lambda: browser.evaluate("return window.pieces") == 2)
        with (tmp_path / "rewritten").open("r+b") as file:
            file.write(bytes(len(content)))
        browser.evaluate("window.goOn()")
        eventually(lambda: len(browser.evaluate(REFUSALS)) == 1 and api.names())
    assert api.names() == ["stays"]
    assert api.fetch("stays") == content
