// Indents and colours JSON text without parsing it, so that every number keeps its digits.

import { h } from "./dom.js";
import { codeBlock } from "./parts.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*":?|\{\}|\[\]|[{}[\],]|[^{}[\],"\s]+/g;
/** Longer text is not coloured, because an element for each token would stall the page. */
const MAX_COLOURED = 100_000;
const MAX_INDENT = 32;

/** @param {string} compact */
export function jsonBlock(compact) {
  const block = codeBlock();
  let [depth, plain] = [0, ""];
  const line = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  for (const [token] of compact.matchAll(TOKEN)) {
    if (token === "{" || token === "[") {
      depth += 1;
      plain += token + line();
    } else if (token === "}" || token === "]") {
      depth -= 1;
      plain += line() + token;
    } else if (token === ",") {
      plain += token + line();
    } else if (token.endsWith(":")) {
      plain += `${token} `;
    } else if (compact.length > MAX_COLOURED) {
      plain += token;
    } else {
      block.append(plain, h("span", token.startsWith('"') ? "string" : "literal", token));
      plain = "";
    }
  }
  block.append(plain);
  return block;
}
