// Progressive enhancement for the pages: uploads, live refresh of lists, and shortcuts. Text from
// files and from the server is only ever inserted as text.

const CONCURRENT_UPLOADS = 3;
const REFRESH_MS = 2000;
const narrow = matchMedia("(width < 52rem)");

/** @typedef {{names: string[], file: File | null}} Item A file or a folder, by its path. */

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Partial<HTMLElementTagNameMap[Name]>} properties
 */
function element(name, properties = {}) {
  return Object.assign(document.createElement(name), properties);
}

/** @param {ParentNode} root */
function enhance(root) {
  for (const picture of root.querySelectorAll("img")) {
    // A file may turn out to have no thumbnail.
    picture.onerror = () => (picture.closest(".preview") ?? picture).remove();
    if (picture.complete && picture.currentSrc && picture.naturalWidth === 0) picture.dispatchEvent(new Event("error"));
  }
  const [full, brief] = [{ dateStyle: "medium", timeStyle: "short" }, { dateStyle: "medium" }].map(
    (style) => new Intl.DateTimeFormat(undefined, /** @type {Intl.DateTimeFormatOptions} */ (style)),
  );
  for (const time of root.querySelectorAll("time")) {
    const format = narrow.matches && time.closest(".listing") ? brief : full;
    time.textContent = format.format(new Date(time.dateTime));
  }
}

let shownLive = document.getElementById("live")?.outerHTML;

/** @param {boolean} afterUpload Whether to wait for the index, and to interrupt the reader. */
async function refresh(afterUpload) {
  const headers = { Accept: "text/html,application/xhtml+xml", Prefer: `wait=${afterUpload ? 2 : 0}` };
  const response = await fetch(location.href, { headers });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [fresh, old] = [page.getElementById("live"), document.getElementById("live")];
  const isInUse = old?.querySelector(":checked, :focus-visible");
  if (fresh && old && fresh.outerHTML !== shownLive && (afterUpload || !isInUse)) {
    shownLive = fresh.outerHTML;
    old.replaceWith(fresh);
    enhance(fresh);
  }
}

async function poll() {
  if (!document.hidden && document.querySelector("[data-live]")) {
    // The next refresh tries again.
    await refresh(false).catch(() => {});
  }
  setTimeout(poll, REFRESH_MS);
}

/**
 * @param {string} url
 * @param {File | null} file
 * @param {boolean} isLenient
 * @param {HTMLProgressElement} bar
 * @returns {Promise<XMLHttpRequest>}
 */
function send(url, file, isLenient, bar) {
  // Unlike fetch, XMLHttpRequest reports upload progress.
  const request = new XMLHttpRequest();
  request.open(file ? "PUT" : "MKCOL", url);
  // The browser's guess can be wrong, such as Excel for CSV. With this type, the file name decides.
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.setRequestHeader("Prefer", `wait=5, handling=${isLenient ? "lenient" : "strict"}`);
  request.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
  request.send(file);
  return new Promise((resolve) => (request.onloadend = () => resolve(request)));
}

/**
 * @param {string} folder
 * @param {Item} item
 */
async function uploadOne(folder, item, isLenient = false) {
  const [line, bar] = [element("li", { className: "note good" }), element("progress", { value: 0 })];
  line.append(element("span", { className: "name", textContent: item.names.join("/") }), bar);
  document.getElementById("uploads")?.append(line);
  const url = folder + item.names.map(encodeURIComponent).join("/");
  const request = await send(url, item.file, isLenient, bar);
  const { status, responseText } = request;
  const warning = request.getResponseHeader("Valise-Warning");
  if (warning) {
    line.className = "note";
    // Non-ASCII characters in the header are percent-encoded, as in a form.
    bar.replaceWith(`Stored. ${new URLSearchParams(`w=${warning.replace(/[&+]/g, encodeURIComponent)}`).get("w")}.`);
  } else if (status === 201 || status === 202 || (status === 405 && !item.file)) {
    // A 405 means that the folder already exists, which is fine.
    line.remove();
  } else if (status === 200 || status === 204) {
    bar.replaceWith("Replaced. Its page has the earlier version.");
  } else {
    line.className = "note bad";
    bar.replaceWith(responseText || "The connection was lost.");
    const again = element("button", { textContent: status === 422 ? "Store it anyway" : "Try again" });
    again.onclick = () => {
      line.remove();
      uploadOne(folder, item, status === 422).then(() => refresh(true));
    };
    line.append(again);
  }
}

/**
 * @param {string} folder
 * @param {Item[]} items Each folder comes before what it holds.
 */
async function upload(folder, items) {
  const [count, unloadGuard] = [element("li", { className: "quiet" }), new AbortController()];
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: unloadGuard.signal });
  document.getElementById("uploads")?.prepend(count);
  for (const item of items.filter((item) => !item.file)) {
    await uploadOne(folder, item);
  }
  const files = items.filter((item) => item.file);
  const [queue, total] = [files.entries(), files.length];
  const worker = async () => {
    for (const [number, item] of queue) {
      count.textContent = `Uploading ${number + 1} of ${total}`;
      await uploadOne(folder, item);
    }
  };
  await Promise.all(Array.from({ length: CONCURRENT_UPLOADS }, worker));
  unloadGuard.abort();
  count.remove();
  await refresh(true);
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Item[]>}
 */
async function itemsIn(entry) {
  const names = entry.fullPath.split("/").slice(1);
  if (entry.isFile) {
    const source = /** @type {FileSystemFileEntry} */ (entry);
    return [{ names, file: await new Promise((resolve, reject) => source.file(resolve, reject)) }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {Item[][]} */
  const items = [[{ names, file: null }]];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (some.length === 0) return items.flat();
    items.push(...(await Promise.all(some.map(itemsIn))));
  }
}

/** @param {HTMLInputElement} input */
function enableUploads(input) {
  const folder = input.dataset.upload ?? "";
  const loose = (/** @type {File} */ file) => ({ names: [file.name], file });
  input.onchange = () => {
    upload(folder, [...(input.files ?? [])].map(loose));
    input.value = "";
  };
  document.ondragover = (event) => {
    if (event.dataTransfer?.types.includes("Files")) {
      event.preventDefault();
      document.body.classList.add("dropping");
    }
  };
  document.ondragleave = () => document.body.classList.remove("dropping");
  document.ondrop = async (event) => {
    event.preventDefault();
    document.body.classList.remove("dropping");
    const dropped = [...(event.dataTransfer?.items ?? [])].map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry ? itemsIn(entry) : file ? [loose(file)] : [];
    });
    try {
      await upload(folder, (await Promise.all(dropped)).flat());
    } catch (error) {
      document.getElementById("uploads")?.append(element("li", { className: "note bad", textContent: `${error}` }));
    }
  };
}

document.addEventListener("click", (event) => {
  const target = event.target;
  if (target instanceof HTMLInputElement && target.matches("[data-all]")) {
    target.form?.querySelectorAll("td input").forEach((box) => Object.assign(box, { checked: target.checked }));
  } else if (target instanceof HTMLInputElement && target.matches(".copy")) {
    target.select();
  } else if (target instanceof HTMLButtonElement && target.matches("[data-back]")) {
    history.back();
  } else if (target instanceof HTMLButtonElement && target.dataset.confirm && !confirm(target.dataset.confirm)) {
    event.preventDefault();
  }
});

document.addEventListener("keydown", (event) => {
  const target = event.target;
  if (target instanceof HTMLTextAreaElement) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) target.form?.requestSubmit();
  } else if (event.key === "/" && !(target instanceof HTMLInputElement)) {
    event.preventDefault();
    document.querySelector("input")?.select();
  } else if (/^Arrow(Left|Right)$/.test(event.key) && target === document.body && !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey)) {
    const step = document.querySelector(`a.button[rel=${event.key === "ArrowLeft" ? "prev" : "next"}]`);
    if (step instanceof HTMLAnchorElement) step.click();
  } else if (event.key === "Escape") {
    document.querySelector(".menu[open]")?.removeAttribute("open");
  }
});

for (const menu of document.querySelectorAll(".menu")) {
  menu.addEventListener("toggle", () => menu.querySelector("input")?.focus());
}

const foldFacets = () => document.querySelector("[data-wide]")?.toggleAttribute("open", !narrow.matches);
narrow.onchange = foldFacets;
foldFacets();

// Only the browser knows the reader's zone, and the server needs it to sort events into days.
const [address, zone] = [new URL(location.href), Intl.DateTimeFormat().resolvedOptions().timeZone];
if (document.querySelector("[data-zone]") && !address.searchParams.get("tz") && zone?.includes("/") && zone !== "Etc/Unknown") {
  address.searchParams.set("tz", zone);
  location.replace(address);
}

const editor = document.querySelector("textarea");
if (editor?.dataset.errorOffset) {
  editor.focus();
  editor.selectionStart = editor.selectionEnd = Number(editor.dataset.errorOffset);
}

const uploader = document.querySelector("[data-upload]");
if (uploader instanceof HTMLInputElement) enableUploads(uploader);
enhance(document);
setTimeout(poll, REFRESH_MS);
