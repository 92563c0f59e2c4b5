"""Uses the pages in headless Chromium as the user demo: browser.py ADDRESS"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ADDRESS = sys.argv[1]
FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
# Chromium can reach nothing but the server.
FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
complaints = []


def new_page(browser, **options):
    page = browser.new_context(base_url=ADDRESS, **options).new_page()
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda it: "Content Security" in it.text and complaints.append(it.text))
    return page


def drop(page, *paths):
    """As from a file manager."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(it) for it in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 400, "y": 300, "data": data})


def sign_in_by_keyboard(page):
    page.goto("/DAV/home/demo/")
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type("demo")
    page.keyboard.press("Tab")
    page.keyboard.type("demo\n")
    expect(page.get_by_role("heading", name="demo")).to_be_visible()


def upload_a_photo(page):
    page.get_by_text("New folder", exact=True).click()
    page.get_by_label("The new folder's name").fill("trips")
    page.get_by_role("button", name="Create").click()
    page.get_by_role("link", name="trips").click()
    page.wait_for_url("**/trips/")
    drop(page, FIXTURES / "image/photo.jpg", FIXTURES / "text")
    row = page.get_by_role("row").filter(has_text="photo.jpg")
    expect(row).to_contain_text("extracted")
    expect(row.locator("img")).not_to_have_js_property("naturalWidth", 0)
    assert page.request.get("/DAV/home/demo/trips/text/notes.txt").ok


def find_it_and_publish_it(page):
    page.get_by_role("link", name="Find").click()
    expect(page.locator(".hits")).to_contain_text("notes.txt")
    page.get_by_role("link", name="Field Camera 2").click()
    expect(page.locator(".hits .name")).to_have_text(["photo.jpg"])
    page.get_by_role("link", name="photo.jpg").click()
    expect(page.get_by_text("This file tells where it was taken")).to_be_visible()
    page.get_by_role("button", name="Make public").click()
    expect(page.get_by_text("Readable by anyone")).to_be_visible()


def see_it_on_a_phone(visitor):
    visitor.goto("/")
    visitor.get_by_role("searchbox").fill("field camera")
    visitor.keyboard.press("Enter")
    visitor.get_by_role("link", name="photo.jpg").click()
    expect(visitor.locator(".preview img")).not_to_have_js_property("naturalWidth", 0)
    expect(visitor.get_by_role("button", name="Delete")).to_have_count(0)
    assert visitor.evaluate("document.documentElement.scrollWidth") <= 360


def read_the_agenda_in_another_zone(page):
    event = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Launch\nDTSTART:20240506T230000Z\nEND:VEVENT\nEND:VCALENDAR\n"
    page.goto("/DAV/home/demo/")
    page.get_by_label("Upload").set_input_files({"name": "a.ics", "mimeType": "", "buffer": event.encode()})
    expect(page.get_by_role("link", name="a.ics")).to_be_visible()
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    page.goto("/search?view=agenda&span=month&date=2024-04-01")
    expect(page.get_by_text("Times are in Asia/Tokyo")).to_be_visible()
    page.wait_for_load_state()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".day")).to_contain_text("Tuesday, 7 May 2024")


def meet_a_sink_error(page):
    page.goto("/DAV/home/demo/rdf_sink/")
    text = b"<urn:x:s> <urn:x:p> 1 .\n<urn:x:s> <urn:x:p> oops ."
    page.get_by_label("Upload").set_input_files({"name": "bad.ttl", "mimeType": "", "buffer": text})
    expect(page.locator("#uploads")).to_contain_text("line 2, column 21")
    page.get_by_role("button", name="Store it anyway").click()
    expect(page.get_by_role("row").filter(has_text="bad.ttl")).to_contain_text("failed")

    page.request.put("/DAV/home/demo/rdf_sink/later.nt", data="<urn:x:s> <urn:x:p> <urn:x:o> .")
    expect(page.get_by_role("row").filter(has_text="later.nt")).to_contain_text("1 triple")
    page.get_by_role("link", name="bad.ttl").click()
    expect(page.locator(".excerpt mark")).to_have_text("o")


def an_uploaded_page_cannot_act_as_its_viewer(page):
    script = "<p>quiet</p><script>document.body.textContent = 'ran'</script>"
    page.request.put("/DAV/home/demo/page.html", data=script, headers={"Content-Type": "text/html"})
    page.goto("/DAV/home/demo/page.html")
    expect(page.locator("body")).to_have_text("quiet")


def sign_out(page):
    page.goto("/")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Public")).to_be_visible()
    assert page.goto("/DAV/home/demo/").status == 401


with sync_playwright() as playwright:
    expect.set_options(timeout=60_000)
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
    owner = new_page(chromium)
    sign_in_by_keyboard(owner)
    upload_a_photo(owner)
    find_it_and_publish_it(owner)
    see_it_on_a_phone(new_page(chromium, viewport={"width": 360, "height": 700}, color_scheme="dark"))
    read_the_agenda_in_another_zone(owner)
    meet_a_sink_error(owner)
    an_uploaded_page_cannot_act_as_its_viewer(owner)
    sign_out(owner)
    assert not complaints, complaints
