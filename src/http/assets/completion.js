// Finds what may complete a word of a query. Terms come from queries as the reader, so only from what they may read.

export const KEYWORDS = `SELECT CONSTRUCT DESCRIBE ASK WHERE FROM NAMED PREFIX BASE DEFINE DISTINCT REDUCED AS OPTIONAL FILTER UNION MINUS GRAPH
  SERVICE SILENT BIND VALUES UNDEF LATERAL NOT EXISTS IN LIKE GROUP ORDER BY HAVING ASC DESC LIMIT OFFSET COUNT SUM AVG MIN MAX SAMPLE
  GROUP_CONCAT SEPARATOR BOUND IF COALESCE STR LANG LANGMATCHES DATATYPE IRI BNODE STRDT STRLANG ISIRI ISBLANK ISLITERAL ISNUMERIC SAMETERM
  REGEX REPLACE CONTAINS STRSTARTS STRENDS STRBEFORE STRAFTER STRLEN SUBSTR UCASE LCASE CONCAT ENCODE_FOR_URI ABS ROUND CEIL FLOOR RAND NOW
  YEAR MONTH DAY HOURS MINUTES SECONDS TIMEZONE TZ MD5 SHA1 SHA256 UUID STRUUID TRUE FALSE`.split(/\s+/);

const MAX_SUGGESTIONS = 30;
const TIMEOUT_MS = 2000;
const PATTERNS = {
  graph: "{ ?term a sioc:Container } UNION { GRAPH ?term {} }",
  class: "?s a ?term",
  any: "{ ?s ?term ?o } UNION { ?s a ?term }",
};

/**
 * @param {HTMLTextAreaElement} area
 * @param {string} before The text before the word.
 * @param {string} word
 * @param {AbortSignal} signal
 */
export async function suggest(area, before, word, signal) {
  const starting = (/** @type {string[]} */ texts) => [...new Set(texts)].filter((text) => text.toLowerCase().startsWith(word.toLowerCase()));
  if (/^[?$]/.test(word)) return starting(area.value.match(/[?$][\p{L}\p{N}_]+/gu) ?? []).filter((text) => text !== word);
  const prefixes = new Map(Object.entries(JSON.parse(area.dataset.prefixes ?? "{}")));
  for (const [, prefix, iri] of area.value.matchAll(/PREFIX\s+([^\s:]*):\s*<([^>]*)>/gi)) {
    prefixes.set(prefix, iri.startsWith("/") ? location.origin + iri : iri);
  }
  const end = before.slice(-40);
  const kind = /\b(FROM|NAMED|GRAPH|input:inference)\s+$/i.test(end) ? "graph" : /(\sa|rdf:type)\s+$/.test(end) ? "class" : "any";
  const colon = word.startsWith("<") ? -1 : word.indexOf(":");
  const namespace = colon < 0 ? "" : prefixes.get(word.slice(0, colon));
  if (namespace === undefined || /\bPREFIX\s+$/i.test(end)) return [];
  const typed = word.slice(colon + 1).replace(/^</, "").toLowerCase();
  const terms = await findTerms(area, PATTERNS[kind], namespace, typed, word.startsWith("<") || kind === "graph", signal).catch(() => []);
  const words = word && kind === "any" ? starting([...KEYWORDS, ...[...prefixes.keys()].map((prefix) => `${prefix}:`)]) : [];
  const all = [...words, ...terms.map((iri) => written(iri, prefixes))];
  return all.filter((text) => text.toLowerCase() !== word.toLowerCase() || (text !== word && text.includes(":"))).slice(0, MAX_SUGGESTIONS);
}

/**
 * Returns the IRIs in a namespace whose local names, or whole texts, have `typed` in them. Those that start with it come first.
 * @param {HTMLTextAreaElement} area
 * @param {string} pattern
 * @param {string} namespace
 * @param {string} typed
 * @param {boolean} isWhole
 * @param {AbortSignal} signal
 * @returns {Promise<string[]>}
 */
async function findTerms(area, pattern, namespace, typed, isWhole, signal) {
  const [start, text] = [namespace, typed].map((value) => JSON.stringify(value));
  const name = namespace ? `STRAFTER(STR(?term), ${start})` : isWhole ? "STR(?term)" : 'REPLACE(STR(?term), "^.*[#/:]", "")';
  const query = `SELECT ?term { { SELECT DISTINCT ?term { ${pattern} } } FILTER (isIRI(?term) && STRSTARTS(STR(?term), ${start}))
    BIND (LCASE(${name}) AS ?name) FILTER CONTAINS(?name, ${text}) }
    ORDER BY DESC(STRSTARTS(?name, ${text})) STRLEN(?name) ?term LIMIT ${MAX_SUGGESTIONS}`;
  const address = new URL(area.form?.getAttribute("action") ?? "", location.href);
  address.search = `${new URLSearchParams({ query, format: "json", timeout: `${TIMEOUT_MS}` })}`;
  const response = await fetch(address, { headers: { Prefer: "wait=0, handling=lenient", "X-Requested-With": "Valise" }, signal });
  return (await response.json()).results.bindings.map((/** @type {{ term: { value: string } }} */ row) => row.term.value);
}

/**
 * @param {string} iri
 * @param {Map<string, string>} prefixes
 */
function written(iri, prefixes) {
  const isName = (/** @type {string} */ local) => /^(?:[\p{L}\p{N}_]|%[0-9A-F]{2})(?:[\p{L}\p{N}_-]|%[0-9A-F]{2})*$/u.test(local);
  const found = [...prefixes].findLast(([, namespace]) => iri.startsWith(namespace) && isName(iri.slice(namespace.length)));
  return found ? `${found[0]}:${iri.slice(found[1].length)}` : `<${iri}>`;
}
