"""Previews, in Chromium."""

import base64
import io
import wave

from playwright.sync_api import expect

from tests.browser.manager import dialog, press, saved

# Gives a PNG and a WebM of a second, so that no binary sample needs keeping.
FILM = """async () => {
  const canvas = Object.assign(document.createElement("canvas"), {width: 64, height: 48});
  const recorder = new MediaRecorder(canvas.captureStream(), {mimeType: "video/webm;codecs=vp8"});
  const recorded = new Promise((resolve) => (recorder.ondataavailable = resolve));
  const pen = canvas.getContext("2d");
  const paint = setInterval(() => pen.fillRect(64 * Math.random(), 0, 2, 48), 40);
  await new Promise((resolve) => ((recorder.onstart = resolve), recorder.start()));
  await new Promise((resolve) => setTimeout(resolve, 1000));
  recorder.stop();
  clearInterval(paint);
  const bytes = new Uint8Array(await (await recorded).data.arrayBuffer());
  return [canvas.toDataURL().split(",")[1], btoa(String.fromCharCode(...bytes))];
}"""
SEEK = """async (player) => {
  const event = (name) => new Promise((resolve) => player.addEventListener(name, resolve));
  if (!player.readyState) await event("loadedmetadata");
  player.currentTime = 0.75 * player.duration;
  await event("seeked");
  return player.currentTime / player.duration;
}"""
PDF = b"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 200 200]>> endobj
trailer <</Root 1 0 R>>
%%EOF
"""


def silence(seconds):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as sound:
        sound.setparams((1, 2, 44_100, 0, "NONE", ""))
        sound.writeframes(bytes(88_200 * seconds))
    return buffer.getvalue()


def test_images_sound_video_and_pdf_are_shown(api, page, visit):
    picture, film = map(base64.b64decode, page.evaluate(FILM))
    files = {"1.png": picture, "2.wav": silence(60), "3.webm": film, "4.png": b"no", "5.pdf": PDF}
    for name, content in files.items():
        api.store(name, content)
    visit().get_by_role("link", name="1.png").click()
    expect(dialog(page, "1.png", check=True).get_by_role("img")).to_have_js_property(
        "naturalWidth", 64
    )
    for player in ("audio", "video"):
        page.keyboard.press("ArrowRight")
        assert 0.7 < page.locator(player).evaluate(SEEK) < 0.8
    press(page, "Next")
    expect(page.get_by_text("The browser could not show this file.")).to_be_visible()
    # Chromium's viewer is an extension, which starts only for a PDF that it was allowed to frame.
    with page.expect_event("framenavigated", lambda frame: "chrome-extension:" in frame.url):
        press(page, "Next")
    # The second time, the browser has a copy, and the 304 must not change that copy's policy.
    press(page, "Previous")
    expect(page.locator("iframe")).to_have_count(0)
    with page.expect_event("framenavigated", lambda frame: "chrome-extension:" in frame.url):
        press(page, "Next")


def test_markup_is_shown_as_text_and_never_runs(shared_site, api, visit):
    html = "<script>alert(1)</script><img src=x onerror=alert(2)> привет"
    svg = '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(3)"/>'
    files = {"a.html": html, "b.svg": svg, "c": html}
    for name, content in files.items():
        api.store(name, content.encode())
    api.store("d.log", ("€" * 100_000).encode())
    api.store("e.bin", b"\0\1\2")
    page = visit()
    page.get_by_role("link", name="a.html").click()
    for name, content in files.items():
        expect(page.get_by_role("document", name=name)).to_have_text(content)
        press(page, "Next")
    expect(page.get_by_role("document", name="d.log")).to_contain_text("KiB are shown.€€€")
    press(page, "Next")
    expect(page.get_by_text("This kind of file can't be shown here.")).to_be_visible()

    for name, content in files.items():  # Even opened directly, each is saved and not shown.
        url = f"{shared_site.url}/api/v1/files/{name}?inline=true"
        file = saved(page, lambda url=url: page.evaluate("url => { location.href = url }", url))
        assert file.path().read_bytes() == content.encode()
