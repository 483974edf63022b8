// Gives groups, headings, lists and rows their form in a tree.

const GROUPS = new Set(
  "navigation main form dialog alertdialog alert table grid menu tablist tree".split(" "),
);
const ARRANGED = new Set([...GROUPS, "heading", "listitem", "list", "group", "row"]);
/** A list item or a row of boxes with no more text than this is one line. */
const SHORT_BLOCK = 300;

function compact(tokens) {
  const isShort = tokens.length < SHORT_BLOCK && wordsIn(tokens).length <= SHORT_BLOCK;
  return isShort ? onOneLine(tokens) : tokens;
}

const NO_MARK = { kind: "mark", text: "" };
const marked = (text, tokens) => [{ kind: "mark", text }, ...tokens, BREAK, NO_MARK];
const grouped = (text, tokens) => [{ kind: "open", text }, ...tokens, CLOSE];

function arranged(element, role, isBlock, tokens) {
  if (tokens.every(isBlank)) return tokens;
  if (GROUPS.has(role)) {
    const label = labelOf(element);
    return grouped(label ? `${role} ${quote(label)}:` : `${role}:`, tokens);
  }
  if (role === "row") return onOneLine(tokens);
  if (role === "heading") return isBlock ? marked("# ", onOneLine(tokens)) : tokens;
  if (role === "listitem") return isBlock ? marked("- ", compact(tokens)) : [" ", ...tokens, " "];
  const isNested = closest(parentOf(element) ?? element, "li, [role=treeitem]");
  return isNested && isBlock ? grouped("", tokens) : tokens;
}
