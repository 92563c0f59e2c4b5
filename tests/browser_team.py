"""Works as a team in headless Chromium, as demo, ann, admin and a visitor: browser_team.py ADDRESS

With SHOTS set to a folder, it saves a wide and a narrow picture of each page there.
"""

import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ADDRESS = sys.argv[1]
FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
# Chromium can reach nothing but the server.
FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
HOME = "/DAV/home/demo/"
complaints, questions = [], []


def new_page(browser, user=None):
    page = browser.new_context(base_url=ADDRESS).new_page()
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda line: "Content Security" in line.text and complaints.append(line.text))
    page.on("dialog", answer)
    if user:
        page.request.post("/sign-in", form={"name": user, "password": user})
    return page


def answer(dialog):
    questions.append(dialog.message)
    if "has a use for" in dialog.message:
        dialog.dismiss()
    else:
        dialog.accept()


def look(page, name):
    """Checks that the page fits a phone."""
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 720})
        if "SHOTS" in os.environ:
            page.screenshot(path=f"{os.environ['SHOTS']}/{name}-{width}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name


def press(page, name, notice=None):
    page.get_by_role("button", name=name, exact=True).first.click()
    if notice:
        expect(page.locator(".toast")).to_contain_text(notice)
        expect(page.locator(".toast")).to_be_in_viewport()
        page.wait_for_load_state()


def drop(page, x, y, path):
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "dragOver", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": x, "y": y, "data": data})


def upload(page, label, name, content):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": content})


def drop_anywhere(page):
    page.request.fetch(HOME + "Trips", method="MKCOL")
    page.goto(HOME)
    places = {"image/photo.jpg": (640, 700), "pdf/titled.pdf": (5, 400), "text/notes.txt": (700, 20), "image/xmp.jpg": (640, 600)}
    for name, (x, y) in places.items():
        drop(page, x, y, FIXTURES / name)
        expect(page.get_by_role("link", name=Path(name).name)).to_be_visible()


def move_and_go_back(page):
    page.goto(HOME + "?sort=-name")
    page.get_by_label("Tick all").check()
    press(page, "Delete")
    assert "has a use for rdf_sink, Public" in questions.pop()
    page.get_by_label("Tick all").uncheck()
    page.get_by_label("Tick photo.jpg").check()
    page.get_by_role("link", name="Trips").click()
    page.wait_for_url("**/Trips/")
    page.request.put(HOME + "z.txt", data="z")
    page.go_back()
    expect(page.get_by_role("link", name="z.txt")).to_be_visible()
    expect(page.locator(".tick :checked")).to_have_count(0)
    for name in ("photo.jpg", "titled.pdf"):
        page.get_by_label(f"Tick {name}").check()
    press(page, "Move")
    expect(page.get_by_role("alert")).to_have_text("Choose a folder to move to")
    page.get_by_label("The folder to move to").select_option(label="demo/Trips")
    look(page, "folder")
    press(page, "Move", "Moved 2 items to demo/Trips.")
    assert page.url.endswith("?sort=-name")
    page.go_back()
    expect(page.get_by_role("heading", name="demo")).to_be_visible()
    expect(page.locator(".tick :checked, .toast")).to_have_count(0)


def make_a_mistake_and_click_twice(page):
    page.goto(HOME)
    page.get_by_text("New folder", exact=True).click()
    page.get_by_label("The new folder's name").fill("Trips")
    press(page, "Create")
    expect(page.get_by_role("alert")).to_have_text("There is already something called Trips there")
    expect(page.get_by_label("The new folder's name")).to_have_value("Trips")
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    page.get_by_label("The new folder's name").fill("Inbox")
    page.get_by_role("button", name="Create").evaluate("button => { button.click(); button.click(); }")
    expect(page.locator(".toast")).to_have_text("Created the folder Inbox.")
    assert len(sent) == 1


def save_a_search(page):
    page.goto("/search?q=survey&folder=" + HOME + "Trips/")
    page.get_by_text("Save as a folder").click()
    page.get_by_label("The folder's name").fill("Surveys")
    look(page, "save-search")
    press(page, "Save", "Saved the folder Surveys.")
    expect(page.locator(".listing .name")).to_have_text(["titled.pdf"])
    look(page, "query-folder")
    page.goto("/sparql?query=SELECT ?file { ?file exif:model [] }")
    page.get_by_text("Save as a folder").click()
    page.get_by_label("The folder's name").fill("Cameras")
    look(page, "save-query")
    press(page, "Save", "Its query is in Cameras.rq")
    expect(page.locator(".listing")).to_contain_text("photo.jpg")


def write_a_query(page, visitor):
    page.goto("/sparql")
    editor, options = page.get_by_role("textbox", name="Query", exact=True), page.get_by_role("option")
    editor.fill("")
    editor.press_sequentially("sele")
    expect(page.locator("#suggestions li").first).to_have_text("SELECT")
    editor.press("Tab")
    editor.press_sequentially(" ?photo (COUNT(*) AS ?facts) {\n  ?photo exif:mod")
    expect(page.locator("#suggestions li").first).to_have_text("exif:model")
    look(page, "completion")
    editor.press("ArrowDown")
    editor.press("Enter")
    editor.press_sequentially(" [] ; ?p ?o } GROUP BY ?ph")
    options.filter(has_text="?photo").click()
    expect(editor).to_have_value("SELECT ?photo (COUNT(*) AS ?facts) {\n  ?photo exif:model [] ; ?p ?o } GROUP BY ?photo")
    expect(page.locator(".editor .keyword")).to_have_text(["SELECT", "COUNT", "AS", "GROUP", "BY"])
    page.get_by_label("The query's name").fill("Facts")
    press(page, "Save the query", "Saved as Queries/Facts.rq.")
    press(page, "Run")
    page.get_by_label("Chart").check()
    expect(page.locator(".bar rect").first).to_be_visible()
    look(page, "chart")
    page.get_by_label("Thumbnails").check()
    expect(page.locator(".grid img").first).to_be_visible()
    expect(page.locator(".data")).to_be_hidden()
    page.get_by_text("Save as a folder").click()
    page.get_by_label("The folder's name").fill("Counted")
    press(page, "Save", "Saved the folder Counted.")
    expect(page.locator(".listing")).to_contain_text("photo.jpg")

    visitor.goto("/sparql")
    with visitor.expect_response("**/sparql?query=*") as answer:
        visitor.get_by_role("textbox", name="Query", exact=True).press_sequentially(" exif:mod")
    assert answer.value.json()["results"]["bindings"] == []


def catalogue(page):
    page.goto(HOME + "Trips/titled.pdf?info")
    page.get_by_label("Title").fill("Survey of the quay")
    page.get_by_label("Date").fill("3/4/1920")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("could be 1920-04-03 or 1920-03-04")
    page.get_by_label("Date").fill("1920")
    press(page, "Rename", "The name is unchanged.")
    expect(page.get_by_label("Title")).to_have_value("Survey of the quay")
    press(page, "Save", "Saved the title, date.")
    page.goto(HOME + "Trips/")
    page.get_by_label("Tick all").check()
    with page.expect_download() as download:
        press(page, "Download")
    assert zipfile.ZipFile(download.value.path()).namelist() == ["photo.jpg", "titled.pdf"]
    press(page, "Edit…")
    expect(page.get_by_label("Rights")).to_be_visible()
    page.go_back()
    page.get_by_label("Tick all").uncheck()
    page.get_by_label("Tick all").check()
    expect(page.get_by_role("button", name="Edit…")).not_to_have_attribute("aria-busy", "true")
    press(page, "Edit…")
    page.get_by_label("Rights").fill("CC0")
    look(page, "edit-many")
    press(page, "Save", "Changed 2 items.")
    page.get_by_text("More", exact=True).click()
    look(page, "menu")
    page.get_by_role("link", name="Metadata as a spreadsheet").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the sheet").click()
    sheet = Path(download.value.path()).read_bytes().replace(b"CC0", b"CC BY") + b"./lost.pdf,Lost\r\n"
    upload(page, "Upload a corrected sheet", "sheet.csv", sheet)
    expect(page.get_by_role("status")).to_have_text("2 files would change; 1 row cannot apply.")
    look(page, "sheet")
    press(page, "Apply the changes")
    expect(page.get_by_role("status")).to_contain_text("2 files changed")
    press(page, "Undo", "Undid the edit of 2 items.")


def replace_and_erase(page):
    page.goto(HOME + "xmp.jpg?info")
    before = page.locator(".preview img").get_attribute("src")
    upload(page, "Upload a new version", "other.jpg", (FIXTURES / "image/photo.jpg").read_bytes())
    expect(page.get_by_role("heading", name="Earlier versions")).to_be_visible()
    expect(page.locator("#uploads")).to_have_text("Replaced. The earlier version is kept.")
    expect(page.locator(".preview img")).not_to_have_attribute("src", before)
    look(page, "file")
    press(page, "Erase")
    expect(page.get_by_text("Erased 1 earlier version.")).to_be_visible()
    look(page, "erased")
    page.goto(HOME)
    upload(page, "Upload", "z.txt", b"z")
    expect(page.locator("#uploads")).to_contain_text("No earlier version was added")


def mend_a_refused_upload(page):
    page.goto(HOME + "rdf_sink/")
    upload(page, "Upload", "a.ttl", b"<urn:x:s> oops 1 .")
    expect(page.locator("#uploads")).to_contain_text("1 | <urn:x:s> oops 1 .")
    upload(page, "Upload", "a.ttl", b"<urn:x:s> <urn:x:p> 1 .")
    expect(page.get_by_role("row").filter(has_text="a.ttl")).to_contain_text("1 triple")
    expect(page.locator("#uploads li")).to_have_count(0)


def lose_the_connection_during_a_large_upload(page):
    offsets = []

    def cut_once(route):
        if route.request.method == "PATCH":
            offsets.append(int(route.request.headers["upload-offset"]) >> 20)
        if route.request.method == "PATCH" and len(offsets) == 2:
            route.abort()
        else:
            route.continue_()

    page.goto(HOME)
    page.route("**/*upload=*", cut_once)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "large.bin").write_bytes(os.urandom(20 << 20))
        page.get_by_label("Upload").set_input_files(Path(folder, "large.bin"))
        expect(page.get_by_role("link", name="large.bin")).to_be_visible()
    page.unroute("**/*upload=*")
    assert offsets == [0, 8, 8, 16], offsets


def make_a_link(page, folder, purpose, password=""):
    page.goto(f"{HOME}{folder}/?info")
    page.get_by_label("What the link is for").select_option(label=purpose)
    page.get_by_label("The link's password").fill(password)
    press(page, "Make a link")
    expect(page.get_by_label("New link")).to_be_in_viewport()
    look(page, "new-link")
    return "/s/" + page.get_by_label("New link").input_value().split("/s/")[1]


def share_by_links(page, visitor):
    reading = make_a_link(page, "Trips", "To read", "sesame")
    visitor.goto(reading)
    look(visitor, "link-password")
    visitor.get_by_label("Password").fill("sesame")
    press(visitor, "Open")
    expect(visitor.locator(".listing img").first).not_to_have_js_property("naturalWidth", 0)
    look(visitor, "link")
    with visitor.expect_download() as download:
        visitor.get_by_role("link", name="Download all as zip").click()
    assert download.value.suggested_filename == "Trips.zip"
    visitor.goto(make_a_link(page, "Inbox", "To hand in files"))
    drop(visitor, 640, 700, FIXTURES / "text/notes.txt")
    expect(visitor.locator("#uploads")).to_contain_text("Received.")
    look(visitor, "hand-in")
    assert page.request.get(HOME + "Inbox/notes.txt").ok
    page.goto(HOME + "Trips/?info")
    page.get_by_label("Users and groups to share with").fill("ann")
    press(page, "Share", "Read access: demo, ann, administrators.")
    look(page, "folder-details")
    page.goto("/shared")
    look(page, "shared")
    press(page, "Revoke link 1", "Link 1 no longer works.")
    assert visitor.goto(reading).status == 404
    for report, text in {"audit": "link 2 from 127.0.0.1", "space": "large.bin", "duplicates": "demo/Inbox/notes.txt"}.items():
        page.goto(f"{HOME}?{report}")
        expect(page.locator("main")).to_contain_text(text)
        look(page, report)


def make_a_space_and_see_someone_leave(admin, ann, demo):
    admin.goto("/admin")
    admin.get_by_label("The new space's name").fill("lab")
    admin.get_by_label("Who may read and write in it").fill("ann, demo")
    press(admin, "Add the space", "Added the space lab.")
    ann.goto("/")
    expect(ann.locator(".cards small")).to_have_text(["You may read", "You may read and write"])
    look(ann, "front")
    ann.get_by_role("link", name="demo/Trips").click()
    ann.locator(".trail").get_by_role("link", name="demo").click()
    expect(ann.locator(".listing .name")).to_have_text(["Trips"])
    ann.goto("/account")
    ann.get_by_label("The new token's label").fill("old laptop")
    ann.get_by_label("Read only").check()
    press(ann, "Make a token")
    expect(ann.get_by_label("New token")).to_be_in_viewport()
    ann.get_by_role("link", name="Done").click()
    expect(ann.get_by_text("old laptop")).to_be_visible()
    look(ann, "account")
    ann.goto("/DAV/home/ann/")
    upload(ann, "Upload", "work.txt", b"work")
    expect(ann.get_by_role("link", name="work.txt")).to_be_visible()

    person = admin.locator("#users details").filter(has_text="ann")
    person.locator("summary").click()
    person.get_by_role("button", name="Suspend").click()
    expect(admin.locator(".toast")).to_have_text("ann is suspended.")
    ann.context.clear_cookies()
    upload(ann, "Upload", "late.txt", b"late")
    expect(ann.locator("#uploads")).to_contain_text("You are signed out")
    person.locator("summary").click()
    person.get_by_label("Who gets the files of ann").fill("spaces/lab")
    look(admin, "admin")
    person.get_by_role("button", name="Hand the files over").click()
    expect(admin.locator("main")).to_contain_text("The files of ann are in spaces/lab/ann")
    admin.get_by_role("link", name="Done").click()
    assert demo.request.get("/DAV/spaces/lab/ann/work.txt").ok


def use_the_keyboard_in_long_forms(page):
    page.goto("/sparql")
    page.get_by_label("Query", exact=True).fill("SELECT (42 AS ?n) {} # " + "é" * 50_000)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".data td")).to_have_text("42")
    page.goto("/crawls")
    page.get_by_label("Start at").fill("ftp://127.0.0.1/")
    page.get_by_label("Folder in your home").fill("site")
    page.get_by_text("Patterns and queries").click()
    page.get_by_label("A CONSTRUCT").press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("Only http and https are fetched")


with sync_playwright() as playwright:
    expect.set_options(timeout=30_000)
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
    owner = new_page(chromium, "demo")
    drop_anywhere(owner)
    move_and_go_back(owner)
    make_a_mistake_and_click_twice(owner)
    catalogue(owner)
    replace_and_erase(owner)
    mend_a_refused_upload(owner)
    lose_the_connection_during_a_large_upload(owner)
    share_by_links(owner, new_page(chromium))
    save_a_search(owner)
    write_a_query(owner, new_page(chromium))
    make_a_space_and_see_someone_leave(new_page(chromium, "admin"), new_page(chromium, "ann"), owner)
    use_the_keyboard_in_long_forms(owner)
assert not complaints, complaints
