// Progressive enhancement for the pages: forms, uploads, the query editor, live refresh of lists, and shortcuts.

import { enableEditor } from "./editor.js";
import { enableForms } from "./forms.js";
import { enhance, narrow, refresh } from "./page.js";
import { enableReplacing, enableUploads } from "./uploads.js";

const REFRESH_MS = 2000;

async function poll() {
  if (!document.hidden && document.querySelector("[data-live]")) {
    // The next refresh tries again.
    await refresh(false).catch(() => {});
  }
  setTimeout(poll, REFRESH_MS);
}

document.addEventListener("click", (event) => {
  const target = event.target;
  if (target instanceof HTMLInputElement && target.matches("[data-all]")) {
    target.form?.querySelectorAll("td input").forEach((box) => Object.assign(box, { checked: target.checked }));
  } else if (target instanceof HTMLInputElement && target.matches(".copy")) {
    target.select();
  } else if (target instanceof HTMLButtonElement && target.matches("[data-back]")) {
    history.back();
  }
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (target instanceof Node && !menu.contains(target)) menu.removeAttribute("open");
  }
});

document.addEventListener("keydown", (event) => {
  const target = event.target;
  if (target instanceof HTMLTextAreaElement) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) target.form?.requestSubmit(target.form.querySelector("button"));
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

const editor = document.querySelector("[data-prefixes]");
if (editor instanceof HTMLTextAreaElement) enableEditor(editor);

const uploader = document.querySelector("[data-upload]");
if (uploader instanceof HTMLInputElement) enableUploads(uploader);
const replacer = document.querySelector("[data-replace]");
if (replacer instanceof HTMLInputElement) enableReplacing(replacer);
// A browser would restore ticks by position, onto whichever files are there now.
addEventListener("pageshow", () => document.querySelectorAll(".tick input").forEach((box) => Object.assign(box, { checked: false })));
enableForms();
enhance(document);
setTimeout(poll, REFRESH_MS);
