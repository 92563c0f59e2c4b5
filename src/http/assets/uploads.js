// Uploads from the pages. A large file goes in pieces by the tus protocol, and resumes.

import { HEADERS, element, explain, refresh } from "./page.js";

const CONCURRENT_UPLOADS = 3;
const PIECE_BYTES = 8 << 20;
/** How long to wait before each new attempt at a piece. */
const RETRY_SECONDS = [0, 1, 2, 4, 8, 15, 30, 30, 30];
const TUS = { "Tus-Resumable": "1.0.0" };

/** @typedef {{names: string[], file: File | null}} Item A file or a folder, by its path. */
/** @typedef {{folder: string, item: Item, isLenient?: boolean, showsAll?: boolean}} Job */

/**
 * @param {string} method
 * @param {string} url
 * @param {Record<string, string>} headers
 * @param {Blob | null} body
 * @param {(bytes: number) => void} onProgress
 * @returns {Promise<XMLHttpRequest>}
 */
function send(method, url, headers, body = null, onProgress = () => {}) {
  // Unlike fetch, XMLHttpRequest reports upload progress.
  const request = new XMLHttpRequest();
  request.open(method, url);
  for (const [name, value] of Object.entries({ "X-Requested-With": HEADERS["X-Requested-With"], ...headers })) {
    request.setRequestHeader(name, value);
  }
  request.upload.onprogress = (event) => onProgress(event.loaded);
  request.send(body);
  return new Promise((resolve) => (request.onloadend = () => resolve(request)));
}

/**
 * Returns the request that ended the upload. The same file resumes even after the page was closed.
 * @param {string} url
 * @param {File} file
 * @param {Record<string, string>} headers
 * @param {(bytes: number) => void} onProgress
 */
async function sendInPieces(url, file, headers, onProgress) {
  const [key, slash] = [`valise-upload ${url} ${file.name} ${file.size} ${file.lastModified}`, url.lastIndexOf("/") + 1];
  const name = btoa(String.fromCharCode(...new TextEncoder().encode(decodeURIComponent(url.slice(slash)))));
  /** @type {number | null} Where to go on, or null if the server must be asked. */
  let offset = null;
  for (let failures = 0; ; ) {
    const upload = localStorage.getItem(key);
    /** @type {XMLHttpRequest} */
    let request;
    if (!upload) {
      request = await send("POST", url.slice(0, slash), { ...TUS, "Upload-Length": `${file.size}`, "Upload-Metadata": `filename ${name}` });
    } else if (offset === null) {
      request = await send("HEAD", upload, TUS);
    } else {
      /** @type {number} */
      const start = offset;
      const piece = { ...TUS, ...headers, "Upload-Offset": `${start}`, "Content-Type": "application/offset+octet-stream" };
      request = await send("PATCH", upload, piece, file.slice(start, start + PIECE_BYTES), (bytes) => onProgress(start + bytes));
      if (request.status === 204) failures = 0;
    }
    if (request.status === 201) {
      localStorage.setItem(key, request.getResponseHeader("Location") ?? "");
      offset = 0;
    } else if (request.status === 200 || request.status === 204) {
      offset = Number(request.getResponseHeader("Upload-Offset"));
      if (offset === file.size) {
        localStorage.removeItem(key);
        return request;
      }
    } else if (upload && offset === null && request.status === 404) {
      localStorage.removeItem(key);
    } else if ([0, 408, 502, 503, 504, upload ? 409 : 0].includes(request.status) && failures < RETRY_SECONDS.length) {
      await new Promise((resolve) => setTimeout(resolve, 1000 * RETRY_SECONDS[failures++]));
      offset = null;
    } else {
      return request;
    }
  }
}

/**
 * Returns whether the file was stored with nothing to remark.
 * @param {Job} job
 */
async function uploadOne(job) {
  const { names, file } = job.item;
  const url = job.folder + names.map(encodeURIComponent).join("/");
  const [line, bar] = [element("li", { className: "note good" }), element("progress", { value: 0, max: file?.size || 1 })];
  line.dataset.url = url;
  line.append(element("span", { className: "name", textContent: names.join("/") }), bar);
  // An earlier attempt's button would overwrite this upload.
  document.querySelector(`#uploads .bad[data-url="${CSS.escape(url)}"]`)?.remove();
  document.getElementById("uploads")?.append(line);
  const headers = { Prefer: `wait=5, handling=${job.isLenient ? "lenient" : "strict"}` };
  const onProgress = (/** @type {number} */ bytes) => (bar.value = bytes);
  // The browser's guess of a type can be wrong, such as Excel for CSV. With this one, the name decides.
  const whole = { ...headers, "Content-Type": "application/octet-stream" };
  const request = await (file && file.size > PIECE_BYTES ? sendInPieces(url, file, headers, onProgress) : send(file ? "PUT" : "MKCOL", url, whole, file, onProgress));
  const { status } = request;
  const [warning, outcome] = ["Valise-Warning", "Valise-Outcome"].map((name) => request.getResponseHeader(name));
  const say = (/** @type {string} */ textContent) => bar.replaceWith(element("span", { className: "answer", textContent }));
  // For a folder, a 405 means that it already exists.
  if ((status < 200 || status > 299) && (file || status !== 405)) {
    line.className = "note bad";
    say(explain(status, request.responseText));
    const again = element("button", { textContent: status === 422 ? "Store it anyway" : "Try again" });
    again.onclick = () => uploadOne({ ...job, isLenient: job.isLenient || status === 422 }).then(() => refresh(true));
    line.append(again);
    line.scrollIntoView({ block: "nearest" });
    return false;
  }
  if (warning) {
    line.className = "note";
    // Non-ASCII characters in the header are percent-encoded, as in a form.
    say(`Stored. ${new URLSearchParams(`w=${warning.replace(/[&+]/g, encodeURIComponent)}`).get("w")}.`);
  } else if (job.showsAll) {
    say("Received.");
  } else if (outcome === "versioned") {
    say("Replaced. The earlier version is kept.");
  } else if (outcome === "replaced") {
    say("Stored again. No earlier version was added.");
  } else {
    line.remove();
  }
  return !warning;
}

/**
 * Returns whether all were stored with nothing to remark.
 * @param {Job[]} jobs Each folder comes before what it holds.
 */
async function upload(jobs) {
  const [count, unloadGuard] = [element("li", { className: "quiet" }), new AbortController()];
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: unloadGuard.signal });
  document.getElementById("uploads")?.prepend(count);
  let isClean = true;
  for (const job of jobs.filter((job) => !job.item.file)) {
    isClean = (await uploadOne(job)) && isClean;
  }
  const files = jobs.filter((job) => job.item.file);
  const [queue, total] = [files.entries(), files.length];
  const worker = async () => {
    for (const [number, job] of queue) {
      count.textContent = `Uploading ${number + 1} of ${total}`;
      isClean = (await uploadOne(job)) && isClean;
    }
  };
  await Promise.all(Array.from({ length: CONCURRENT_UPLOADS }, worker));
  unloadGuard.abort();
  count.remove();
  return isClean;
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

/** @param {HTMLInputElement} input The input that takes files for a folder, as does a drop on its page. */
export function enableUploads(input) {
  const [folder, isFlat] = [input.dataset.upload ?? "", input.matches("[data-flat]")];
  const loose = (/** @type {File} */ file) => ({ names: [file.name], file });
  const flatten = (/** @type {Item} */ { names, file }) => (file ? [{ names: [names.join(" - ")], file }] : []);
  const start = async (/** @type {Item[]} */ items) => {
    await upload((isFlat ? items.flatMap(flatten) : items).map((item) => ({ folder, item, showsAll: isFlat })));
    if (!isFlat) await refresh(true);
  };
  input.onchange = () => {
    start([...(input.files ?? [])].map(loose));
    input.value = "";
  };
  const mark = (/** @type {boolean} */ isOn) => document.documentElement.classList.toggle("dropping", isOn);
  document.ondragenter = document.ondragover = (event) => {
    if (event.dataTransfer?.types.includes("Files")) {
      event.preventDefault();
      mark(true);
    }
  };
  document.ondragleave = (event) => mark(event.relatedTarget !== null && document.documentElement.matches(".dropping"));
  document.ondrop = async (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    mark(false);
    const dropped = [...event.dataTransfer.items].map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry ? itemsIn(entry) : file ? [loose(file)] : [];
    });
    try {
      await start((await Promise.all(dropped)).flat());
    } catch (error) {
      document.getElementById("uploads")?.append(element("li", { className: "note bad", textContent: `${error}` }));
    }
  };
}

/** @param {HTMLInputElement} input The input that takes a new version of a file. */
export function enableReplacing(input) {
  const url = input.dataset.replace ?? "";
  const [folder, name] = [url.slice(0, url.lastIndexOf("/") + 1), decodeURIComponent(url.slice(url.lastIndexOf("/") + 1))];
  const extension = (/** @type {string} */ text) => text.slice(text.lastIndexOf(".") + 1 || text.length).toLowerCase();
  input.onchange = async () => {
    const file = input.files?.[0];
    input.value = "";
    if (!file || (extension(file.name) !== extension(name) && !confirm(`${file.name} is another kind of file. Replace ${name} with it?`))) return;
    if (await upload([{ folder, item: { names: [name], file } }])) {
      // The versions and the fields lie outside the part that refreshes itself.
      sessionStorage.setItem("valise-uploaded", document.querySelector("#uploads li:last-child .answer")?.textContent ?? "Stored.");
      location.reload();
    }
  };
  const answer = sessionStorage.getItem("valise-uploaded");
  sessionStorage.removeItem("valise-uploaded");
  if (answer) document.getElementById("uploads")?.append(element("li", { className: "note good", textContent: answer }));
}
