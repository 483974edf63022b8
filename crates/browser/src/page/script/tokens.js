// A page is read into a flat list of tokens, which are then set as lines. A token is a piece of the
// page's text, or an object of one of these kinds:
//
//   break      a block ends              control    something with a ref
//   newline    the text's own line ends  note       our own words, such as an image's name
//   open       a group begins            verbatim   text whose spaces matter
//   close      it ends                   mark       "# " or "- ", for the line that follows
//   frame      another document

const BREAK = { kind: "break" };
const NEWLINE = { kind: "newline" };
const CLOSE = { kind: "close" };

const isText = (token) => typeof token === "string" || token.kind === "verbatim";
const isControl = (token) => token.kind === "control";
const isBlank = (token) =>
  isText(token) ? !(token.text ?? token).trim() : token === BREAK || token === NEWLINE;

/** The page's own words among the tokens. */
const textIn = (tokens) =>
  tidy(tokens.map((token) => (isText(token) ? (token.text ?? token) : " ")).join(""));

/** Those words, and the names of the controls among them. */
const wordsIn = (tokens) => textIn(tokens.map((token) => (token.name ? ` ${token.name} ` : token)));

/** The tokens without their breaks, unless they have a structure that one line cannot show. */
function onOneLine(tokens) {
  const isStructure = ({ kind }) => ["open", "frame", "newline", "mark"].includes(kind);
  return tokens.some(isStructure) ? tokens : tokens.map((token) => (token === BREAK ? " " : token));
}

/** A page's text must pass neither for one of our controls nor for a terminal's commands. */
const defuse = (text) =>
  text.replace(/ref=(?=\d+e\d+\])/g, "ref\\=").replace(/[^\P{Cc}\t]/gu, "\ufffd");

const bracket = (parts, element) =>
  `[${defuse(parts.filter(Boolean).join(" "))} ref=${refOf(element)}]`;

/** Each line is a string, but for a frame's, which is its id and its indent. */
function setLines(tokens) {
  const lines = [];
  let [line, words, mark, indent] = ["", "", "", ""];
  function addWords(text) {
    const collapsed = text.replace(/\s+/g, " ");
    words += !words || words.endsWith(" ") ? collapsed.trimStart() : collapsed;
  }
  function add(piece) {
    for (const part of [words && defuse(words.trimEnd()), piece]) {
      if (part) line += line ? ` ${part.trimStart()}` : part;
    }
    words = "";
  }
  function endLine() {
    add("");
    if (!line) return;
    lines.push(indent + mark + line);
    line = mark = "";
  }
  for (const token of tokens) {
    if (typeof token === "string") addWords(token);
    else if (token.kind === "verbatim") words += token.text;
    else if (token.kind === "control") add(token.text);
    else if (token.kind === "note") add(defuse(token.text));
    else if (token.kind === "mark") mark = token.text;
    else endLine();

    if (token.kind === "frame") lines.push({ frame: token.id, indent });
    if (token.kind === "open" && token.text) lines.push(indent + defuse(token.text));
    if (token.kind === "open") indent += "  ";
    if (token === CLOSE) indent = indent.slice(2);
  }
  endLine();
  return lines;
}
