// Collects what a document holds that may be a credential. The daemon judges each.
//
// The documents of other frames are read too, so `instanceof` tells nothing here.

/** A longer text in storage is a cache, and would be slow to search. */
const LONGEST_STORED = 256 * 1024;
/** How much of a name is kept before its ending, which tells a paging token from others. */
const NAME_START = 24;

/** Finds `csrfToken: "…"`, `data-token="…"` and the like. A quote may be escaped. */
function writtenIn(text, ending) {
  const mark = String.raw`(?:\\*["']|&quot;)`;
  const value = String.raw`(?:Bearer )?([^"'\\&<\s]{8,})`;
  const pattern = new RegExp(String.raw`(${ending})${mark}?\s*[:=]\s*${mark}${value}`, "gi");
  const before = (index) => text.slice(Math.max(index - NAME_START, 0), index);
  return Array.from(text.matchAll(pattern), (found) => [before(found.index) + found[1], found[2]]);
}

/** By document, until it changes. */
const searched = new WeakMap();

function searchMarkup(page, ending) {
  if (searched.has(page)) return searched.get(page);
  const elements = elementsIn(page);
  const shadows = elements.map(shadowOf).filter(Boolean);
  const forget = new MutationObserver(() => {
    searched.delete(page);
    forget.disconnect();
  });
  for (const root of [page, ...shadows]) forget.observe(root, ALL_CHANGES);
  const markup = [elements[0]?.outerHTML, ...shadows.map((root) => root.innerHTML)].join();
  const named = (...tags) => elements.filter((element) => tags.includes(tagOf(element)));
  searched.set(page, {
    inputs: named("input", "textarea", "meta"),
    frames: named("iframe", "frame", "object"),
    written: writtenIn(markup, ending),
  });
  return searched.get(page);
}

/** A sandboxed document, or one from a `data:` URL, is denied cookies and storage. */
function unlessDenied(get, otherwise) {
  try {
    return get();
  } catch {
    return otherwise;
  }
}

/** `Object.entries` would leave out keys such as "length". */
const entriesOf = (storage) =>
  Array.from({ length: storage.length }, (_, index) => storage.key(index)).map((key) => [
    key,
    storage.getItem(key),
  ]);

function holdingsOf(page, ending) {
  const { inputs, frames, written } = searchMarkup(page, ending);
  const view = read(page, "defaultView");
  const stored = unlessDenied(() => [view.localStorage, view.sessionStorage], [])
    .flatMap((storage) => (storage ? entriesOf(storage) : []))
    .filter(([, value]) => value.length <= LONGEST_STORED);
  const fields = inputs.filter(isTextField).flatMap(namedValues);
  const metas = inputs
    .filter((input) => tagOf(input) === "meta")
    .map((meta) => [meta.name || meta.id, meta.content]);
  const isNamed = new RegExp(`${ending}$`, "i");
  const own = {
    cookies: unlessDenied(() => read(page, "cookie"), ""),
    passwords: inputs.filter(({ type }) => type === "password").map(({ value }) => value),
    fields: [...fields, ...metas, ...stored]
      .filter(([name, value]) => value && isNamed.test(name))
      .map(([name, value]) => [name, value.replace(/^"(.*)"$/, "$1")]),
    written: written.concat(writtenIn(stored.map(([, value]) => value).join(), ending)),
  };
  const inner = frames.map((frame) => frame.contentDocument).filter(Boolean);
  return [own, ...inner.flatMap((other) => holdingsOf(other, ending))];
}

offer({
  /** `ending` is a pattern for how the name of a credential ends. */
  secrets: (ending) => holdingsOf(document, ending),
});
