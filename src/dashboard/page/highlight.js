// Colours code. It runs here, so that it costs the daemon and its sessions nothing.

import { element } from "./dom.js";

/** Longer code is left plain, as its elements would slow the page. */
const MOST_CHARACTERS = 100_000;

const NUMBER = /\b(?:0[xob][\da-fA-F_]+|\d[\d_]*(?:\.[\d_]*)?(?:[eE][+-]?\d+)?[jLi]?)/;
const QUOTED = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/;

/**
 * @param {RegExp} comment
 * @param {RegExp} string
 * @param {string} keywords
 * @param {string} constants
 */
function grammar(comment, string, keywords, constants) {
  /** @param {string} words */
  const anyOf = (words) => String.raw`(?<![\w.$])(?:${words.split(/\s+/).join("|")})(?![\w.])`;
  const kinds = [
    `(?<comment>${comment.source})`,
    `(?<string>${string.source})`,
    `(?<keyword>${anyOf(keywords)})`,
    `(?<constant>${anyOf(constants)}|${NUMBER.source})`,
    String.raw`(?<call>[\p{L}_][\p{L}\d_]*(?=\()|^[ \t]*@[\w.]+)`,
    String.raw`[\p{L}_][\p{L}\d_]*`,
  ];
  return new RegExp(kinds.join("|"), "gmsu");
}

const GRAMMARS = {
  Python: grammar(
    /#[^\n]*/,
    new RegExp(
      String.raw`(?:\b[rbfutRBFUT]{1,2})?(?:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|${QUOTED.source})`,
    ),
    `and as assert async await break class continue def del elif else except finally for from global
     if import in is lambda nonlocal not or pass raise return try while with yield`,
    "True False None",
  ),
  R: grammar(
    /#[^\n]*/,
    /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/,
    "break else for function if in next repeat return while",
    "TRUE FALSE NULL NA NaN Inf",
  ),
  // A terminal program's language is not known. This is what most have in common.
  Other: grammar(
    /(?<!\S)(?:#|\/\/|--) [^\n]*/,
    QUOTED,
    `case const def do done else end esac fi for function if in let return then var while
     select from where group order by join insert into values update delete create table
     SELECT FROM WHERE GROUP ORDER BY JOIN INSERT INTO VALUES UPDATE DELETE CREATE TABLE`,
    "true false null nil NULL",
  ),
};

/**
 * @param {string} code
 * @param {Language} language
 */
export function highlight(code, language) {
  const parts = new DocumentFragment();
  let done = 0;
  for (const match of code.length > MOST_CHARACTERS ? [] : code.matchAll(GRAMMARS[language])) {
    const [className] = Object.entries(match.groups ?? {}).find(([, text]) => text) ?? [];
    if (!className) continue;
    parts.append(code.slice(done, match.index), element("span", { className }, match[0]));
    done = match.index + match[0].length;
  }
  parts.append(code.slice(done));
  return parts;
}
