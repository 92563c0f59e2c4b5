// Sends forms without leaving the page, so that a mistake is shown in place, and nothing is sent twice.

import { HEADERS, OFFLINE, element, explain, show } from "./page.js";

/** Proxies refuse a URL of more than about 8 KB. */
const MAX_QUERY_CHARACTERS = 6000;
const PLAIN_PAUSE_MS = 2000;
const SCROLL_KEY = "valise-scroll";
const DRAFT_KEY = "valise-draft";

/** @type {File | undefined} The sheet whose changes are being previewed. */
let sheet;

function draftFields() {
  return [.../** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll("#draft :is(input, textarea)"))];
}

/** Keeps what was typed into the description while another form of the page is sent. */
function keepDraft() {
  const typed = draftFields().filter((field) => field.value !== field.defaultValue);
  if (typed.length > 0) sessionStorage.setItem(DRAFT_KEY, JSON.stringify({ page: location.pathname, values: typed.map((field) => [field.name, field.value]) }));
}

function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem(DRAFT_KEY) ?? "{}");
  if (draft.page !== location.pathname) return;
  const values = new Map(draft.values);
  draftFields().forEach((field) => (field.value = values.get(field.name) ?? field.value));
  if (document.getElementById("draft")) sessionStorage.removeItem(DRAFT_KEY);
}

/**
 * @param {Element} place Where to show an error.
 * @param {string} url
 * @param {BodyInit} body
 */
async function send(place, url, body) {
  if (place.ariaBusy) return;
  place.ariaBusy = "true";
  document.querySelectorAll(".toast, .mistake").forEach((note) => note.remove());
  let message = OFFLINE;
  try {
    const response = await fetch(url, { method: "POST", headers: HEADERS, body });
    const [next, text] = [response.headers.get("Location"), await response.text()];
    if (next) {
      sessionStorage.setItem(SCROLL_KEY, `${location.pathname} ${scrollY}`);
      if (place.id !== "draft") keepDraft();
      // This page may be of a file that has moved, so Back must not return to it.
      return location.replace(next);
    }
    if (response.ok && place.id !== "draft") keepDraft();
    if (response.ok || (response.status === 409 && response.headers.get("Content-Type")?.startsWith("text/html"))) return show(text);
    message = explain(response.status, text);
  } catch {
    // The message says that the request failed.
  }
  const note = element("p", { className: "note bad mistake", role: "alert", textContent: message });
  (place.querySelector(".with-chosen") ?? place).append(note);
  note.scrollIntoView({ block: "nearest" });
  place.ariaBusy = null;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement | null} button
 * @returns {string | undefined}
 */
function question(form, button) {
  const folders = [...form.querySelectorAll("input")].filter((box) => box.checked && box.dataset.folder);
  if (button?.value !== "delete-chosen" || folders.length === 0) return button?.dataset.confirm;
  const names = (/** @type {HTMLInputElement[]} */ boxes) => boxes.slice(0, 5).map((box) => box.dataset.folder).join(", ") + (boxes.length > 5 ? "…" : "");
  const standard = folders.filter((box) => box.matches("[data-standard]"));
  const warning = standard.length > 0 ? ` Your drive has a use for ${names(standard)}.` : "";
  return `Delete what is ticked, with all that is in ${names(folders)}?${warning}`;
}

/** @param {SubmitEvent} event */
function submit(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const button = event.submitter instanceof HTMLButtonElement ? event.submitter : null;
  const fields = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, `${value}`]));
  if (form.matches("[data-may-be-long]")) form.method = `${fields}`.length > MAX_QUERY_CHARACTERS ? "post" : "get";
  if (form.getAttribute("method") !== "post") return;
  const asked = question(form, button);
  if (form.ariaBusy || button?.ariaBusy || (asked && !confirm(asked))) {
    event.preventDefault();
  } else if (form.matches("[data-plain]") || button?.matches("[data-plain]")) {
    // A download leaves the page as it is, and nothing tells when it has begun.
    const pressed = button ?? form;
    pressed.ariaBusy = "true";
    setTimeout(() => (pressed.ariaBusy = null), PLAIN_PAUSE_MS);
  } else {
    event.preventDefault();
    // A button named "action" hides the form's property of that name.
    send(form, form.getAttribute("action") ?? location.pathname, fields);
  }
}

export function enableForms() {
  document.addEventListener("submit", submit);
  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLInputElement && target.dataset.sheet && (sheet = target.files?.[0])) {
      send(target.closest("section") ?? document.body, target.dataset.sheet, sheet);
      target.value = "";
    }
  });
  document.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement && target.dataset.applySheet && sheet) {
      send(target.closest("section") ?? document.body, target.dataset.applySheet, sheet);
    }
  });
  const [address, scroll] = [new URL(location.href), sessionStorage.getItem(SCROLL_KEY)?.split(" ")];
  sessionStorage.removeItem(SCROLL_KEY);
  restoreDraft();
  if (address.searchParams.has("done")) {
    // The notice must not come again with a reload, or with Back.
    history.replaceState(null, "", address.href.replace(/[?&]done=[^#]*/, ""));
    if (scroll?.[0] === address.pathname) scrollTo(0, Number(scroll[1]));
  }
}
