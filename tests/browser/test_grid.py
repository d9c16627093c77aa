"""The grid of thumbnails and the viewer of pictures, in Chromium."""

from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests import pictures
from tests.browser.manager import choose, dialog, expect_names, expect_selected, press, row
from tests.browser.support import PHONE, check_accessibility, check_fits, open_app


def watch_thumbnails(page):
    """Gives a list that gets the name and size of each thumbnail that is asked for."""
    asked = []

    def note(request):
        url = urlsplit(request.url)
        if "/thumbnails/" in url.path:
            asked.append((url.path.split("/")[-1], int(parse_qs(url.query)["size"][0])))

    page.on("request", note)
    return asked


def swipe(page, across):
    debugger = page.context.new_cdp_session(page)
    for kind, points in [("Start", [200]), ("Move", [200 + across]), ("End", [])]:
        touches = [{"x": x, "y": 400} for x in points]
        debugger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})


def test_the_grid_fetches_what_is_in_sight_and_works_as_the_list_does(api, page, visit):
    photo = pictures.photo(size=(3000, 2000))
    files = {f"{number}.jpg": photo for number in range(1, 61)} | {"0.jpg": b"broken"}
    api.post("folders", files=[("f", each) for each in files.items()]).raise_for_status()
    api.put("folders/best").raise_for_status()
    asked = watch_thumbnails(page)
    press(visit(), "Show as a grid")
    page.reload()
    expect(row(page, "1.jpg").locator("img")).to_have_js_property("naturalWidth", 256)
    expect(row(page, "18.jpg").locator("img")).to_be_visible()
    expect(row(page, "0.jpg").locator("img")).to_have_count(0)
    assert set(asked) == {(f"{number}.jpg", 256) for number in range(19)}
    expect(row(page, "60.jpg")).to_have_count(0)
    check_accessibility(page)

    row(page, "1.jpg").locator("img").click()
    for key in ("ArrowDown", "Shift+ArrowRight"):
        page.keyboard.press(key)
    expect_selected(page, ["6.jpg", "7.jpg"])
    row(page, "6.jpg").drag_to(row(page, "best"))
    expect(row(page, "7.jpg")).to_have_count(0)
    assert api.names("best") == ["6.jpg", "7.jpg"]

    with page.expect_response(lambda reply: "/2.jpg?size=2048" in reply.url):
        row(page, "1.jpg").dblclick()
    expect(dialog(page, "1.jpg").get_by_role("img")).to_have_js_property("naturalWidth", 2048)
    page.keyboard.press("ArrowRight")
    expect(dialog(page, "2.jpg").get_by_role("img", name="2.jpg")).to_be_visible()
    assert asked.count(("2.jpg", 2048)) == 1
    page.keyboard.press("Escape")
    expect_selected(page, ["2.jpg"])
    page.keyboard.press("End")
    page.keyboard.press("g")
    expect(page.locator(".thumbnail")).to_have_count(0)
    expect(row(page, "60.jpg")).to_be_in_viewport()


def test_by_touch_back_closes_what_covers_the_list_and_nothing_stays_selected(
    shared_site, api, new_page
):
    api.store("trip/a.heic", pictures.photo("HEIF"))
    api.store("trip/b.png", pictures.photo("PNG"))
    page = new_page(viewport=PHONE, has_touch=True, is_mobile=True)
    # Safari on iOS calls the click of a tap a mouse's.
    page.add_init_script("""addEventListener("click", (event) =>
        Object.defineProperty(event, "pointerType", {value: "mouse"}), true)""")
    open_app(page, shared_site, api, "#/trip")

    def command(name, entry):
        row(page, name).get_by_role("button").tap()
        page.get_by_role("menuitem", name=entry).tap()

    page.get_by_role("button", name="Show as a grid").tap()
    row(page, "a.heic").locator("img").tap()
    expect(dialog(page, "a.heic").get_by_role("img", name="a.heic")).to_be_visible()
    swipe(page, -120)
    dialog(page, "b.png")
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    check_fits(page)

    command("b.png", "Details")
    expect(page.get_by_role("region", name="Versions")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("complementary")).to_be_hidden()
    expect_selected(page, [])
    command("b.png", "Rename")
    page.keyboard.type("c\n")
    expect_names(page, ["a.heic", "c.png"])
    expect_selected(page, [])
    page.get_by_role("button", name="New folder").tap()
    page.keyboard.type("d\n")
    expect_names(page, ["d", "a.heic", "c.png"])
    row(page, "c.png").get_by_role("button").tap()
    row(page, "d").tap(position={"x": 60, "y": 60})
    expect(page.get_by_role("menu")).to_have_count(0)
    expect_selected(page, [])
    row(page, "d").tap()
    expect(page.get_by_role("heading", level=1)).to_have_text("d")


def test_versions_of_one_minute_are_told_apart_previewed_and_saved(api, visit):
    for text in ("first", "second", "third"):
        api.store("plan.txt", text.encode())
    page = visit()
    choose(page, "plan.txt", "Details")
    times = page.get_by_title("Preview this version")
    expect(times).to_have_count(3)
    assert len(set(times.all_inner_texts())) == 3
    times.last.click()
    expect(dialog(page, "plan.txt").get_by_role("document")).to_have_text("first")
    press(page, "Close")
    found = {}
    for button in page.get_by_role("button", name="Download this version").all():
        with page.expect_download() as started:
            button.click()
        found[started.value.suggested_filename] = started.value.path().read_text()
    assert list(found.values()) == ["third", "second", "first"]
    assert found["plan.txt"] == "third"
