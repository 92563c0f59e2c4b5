// What the scripts share: building elements, and keeping a page's content current. Text from files
// and from the server is only ever inserted as text.

export const narrow = matchMedia("(width < 52rem)");
/** The server answers such a request with plain errors, and with no redirect or sign-in dialog. */
export const HEADERS = { Accept: "text/html,application/xhtml+xml", "X-Requested-With": "Valise" };
export const OFFLINE = "The server could not be reached.";

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Partial<HTMLElementTagNameMap[Name]>} properties
 */
export function element(name, properties = {}) {
  return Object.assign(document.createElement(name), properties);
}

/** @param {ParentNode} root */
export function enhance(root) {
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

/**
 * @param {number} status
 * @param {string} text
 */
export function explain(status, text) {
  if (status === 401) return "You are signed out. Sign in again in another tab, and then try again here.";
  // A proxy's error is a page of its own.
  const sentence = text.trimStart().startsWith("<") ? "" : text.trim();
  return sentence.charAt(0).toUpperCase() + sentence.slice(1) || (status ? `The server answered ${status}.` : OFFLINE);
}

/** @param {string} html A page to show in place of this one. */
export function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const main = page.querySelector("main") ?? element("main");
  document.title = page.title;
  document.querySelector("main")?.replaceWith(main);
  enhance(main);
  scrollTo(0, 0);
  const secret = main.querySelector("input.copy");
  if (secret instanceof HTMLInputElement) secret.select();
}

let shownLive = document.getElementById("live")?.outerHTML;

/** @param {boolean} afterUpload Whether to wait for the index, and to interrupt the reader. */
export async function refresh(afterUpload) {
  const headers = { ...HEADERS, Prefer: `wait=${afterUpload ? 2 : 0}` };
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
