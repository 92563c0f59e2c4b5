// The query editor. It stays a text area, so that undo, selection and screen readers work as anywhere
// else, over a highlighted copy of its text.

import { KEYWORDS, suggest } from "./completion.js";
import { element } from "./page.js";

const MAX_CHARACTERS = 50_000;
const PAUSE_MS = 120;
const TOKEN = new RegExp(
  [
    String.raw`(?<comment>#.*)`,
    String.raw`(?<literal>"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|"(?:\\.|[^"\\\n])*"?(?:@[\w-]+)?|'(?:\\.|[^'\\\n])*'?(?:@[\w-]+)?|\d+(?:\.\d+)?)`,
    String.raw`(?<variable>[?$][\p{L}\p{N}_]+)`,
    String.raw`(?<iri><[^\s<>"{}|^]*>|<[a-z]+:[^\s<>"{}|^]*|(?:\p{L}[\p{L}\p{N}_-]*)?:(?:[\p{L}\p{N}_:%-]|\\.|\.(?=\w))*)`,
    String.raw`(?<word>\p{L}[\p{L}\p{N}_]*)`,
  ].join("|"),
  "gu",
);

/** @param {string} text */
function tokens(text) {
  return [...text.matchAll(TOKEN)].map((match) => {
    const kind = Object.keys(match.groups ?? {}).find((name) => match.groups?.[name] !== undefined) ?? "";
    const isKeyword = kind === "word" && (match[0] === "a" || KEYWORDS.includes(match[0].toUpperCase()));
    return { start: match.index, end: match.index + match[0].length, kind: isKeyword ? "keyword" : kind };
  });
}

/**
 * @param {HTMLElement} copy
 * @param {string} text
 */
function highlight(copy, text) {
  const [pieces, found] = [document.createDocumentFragment(), text.length > MAX_CHARACTERS ? [] : tokens(text)];
  let done = 0;
  for (const { start, end, kind } of found) {
    pieces.append(text.slice(done, start), element("span", { className: kind, textContent: text.slice(start, end) }));
    done = end;
  }
  // Without this line end, an empty last line would have no height.
  copy.replaceChildren(pieces, `${text.slice(done)}\n`);
}

/**
 * Returns the place on the screen of a character of the copy.
 * @param {HTMLElement} copy
 * @param {number} offset
 */
function placeOf(copy, offset) {
  const [texts, range] = [document.createTreeWalker(copy, NodeFilter.SHOW_TEXT), document.createRange()];
  while (texts.nextNode() && offset >= (texts.currentNode.nodeValue ?? "").length) offset -= (texts.currentNode.nodeValue ?? "").length;
  range.setStart(texts.currentNode, offset);
  range.setEnd(texts.currentNode, offset + 1);
  return range.getBoundingClientRect();
}

/** @param {HTMLTextAreaElement} area */
export function enableEditor(area) {
  const [frame, copy] = [element("div", { className: "editor" }), element("pre", { ariaHidden: "true" })];
  const list = element("ul", { id: "suggestions", className: "panel", role: "listbox", ariaLabel: "Suggestions", hidden: true });
  area.before(frame);
  frame.append(copy, area, list);
  area.setAttribute("aria-controls", list.id);
  area.ariaAutoComplete = "list";
  let [request, wordStart, chosen] = [new AbortController(), 0, -1];

  function close() {
    request.abort();
    list.hidden = true;
    choose(-1);
  }

  /** @param {number} index */
  function choose(index) {
    chosen = index;
    [...list.children].forEach((option, at) => (option.ariaSelected = `${at === index}`));
    area.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
    list.children[index]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Element | undefined} option */
  function accept(option) {
    const text = option?.textContent ?? "";
    const closesIri = area.value[wordStart] === "<" && area.value[area.selectionEnd] === ">";
    area.setSelectionRange(wordStart, area.selectionEnd + Number(closesIri));
    // Unlike setRangeText, this can be undone.
    document.execCommand("insertText", false, text);
    if (!text.endsWith(":")) close();
  }

  /** @param {boolean} isAsked Whether to suggest even before anything is typed. */
  async function open(isAsked) {
    close();
    const [before, { signal }] = [area.value.slice(0, area.selectionStart), (request = new AbortController())];
    const last = before.length > MAX_CHARACTERS ? { end: before.length, kind: "literal" } : tokens(before).at(-1);
    const word = before.slice(-300).match(/(<[^\s<>"]*|[?$][\p{L}\p{N}_]*|[\p{L}\p{N}_:%-]*)$/u)?.[0] ?? "";
    const isInText = last?.end === before.length && ["comment", "literal"].includes(last.kind) && !word.startsWith("<");
    if (isInText || (word.length < 2 && !isAsked && word !== ":")) return;
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    const texts = signal.aborted ? [] : await suggest(area, before.slice(0, before.length - word.length), word, signal);
    if (signal.aborted || texts.length === 0) return;
    wordStart = before.length - word.length;
    list.replaceChildren(...texts.map((text, at) => element("li", { id: `suggestion-${at}`, role: "option", textContent: text })));
    list.hidden = false;
    const [place, origin] = [placeOf(copy, wordStart), frame.getBoundingClientRect()];
    list.style.left = "0";
    list.style.left = `${Math.max(0, Math.min(place.left - origin.left, origin.width - list.offsetWidth))}px`;
    list.style.top = `${place.bottom - origin.top + 4}px`;
  }

  function update() {
    highlight(copy, area.value);
    document.querySelectorAll("[data-follows-editor]").forEach((field) => Object.assign(field, { value: area.value }));
  }

  area.addEventListener("input", (event) => {
    update();
    if (event instanceof InputEvent && event.inputType === "insertText") open(false);
    else close();
  });
  area.addEventListener("keydown", (event) => {
    const [count, isPlain] = [list.children.length, !(event.ctrlKey || event.metaKey || event.shiftKey || event.isComposing)];
    if (event.key === " " && event.ctrlKey) open(true);
    else if (/^(Arrow(Left|Right)|Home|End|Escape)$/.test(event.key) || (list.hidden && event.key.startsWith("Arrow"))) return close();
    else if (list.hidden || !isPlain) return;
    else if (event.key === "ArrowDown") choose((chosen + 1) % count);
    else if (event.key === "ArrowUp") choose((Math.max(chosen, 0) + count - 1) % count);
    else if (event.key === "Tab" || (event.key === "Enter" && chosen >= 0)) accept(list.children[Math.max(chosen, 0)]);
    else return;
    event.preventDefault();
  });
  area.addEventListener("blur", close);
  area.addEventListener("click", close);
  list.addEventListener("mousedown", (event) => {
    // The text area must keep the focus.
    event.preventDefault();
    if (event.target instanceof HTMLLIElement) accept(event.target);
  });
  // Going back restores the text without an input event.
  addEventListener("pageshow", update);
  update();
  if (area.dataset.errorOffset) {
    area.focus();
    area.selectionStart = area.selectionEnd = Number(area.dataset.errorOffset);
  }
}
