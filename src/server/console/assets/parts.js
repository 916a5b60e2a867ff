// The components that several pages share.

import { button, h, present } from "./dom.js";
import { count } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Listed } from "./api.js" */
/** @typedef {"good" | "warn" | "bad" | "off"} Tone */

export const brand = () =>
  h("span", "brand", h("img", { src: "console/icon.svg", alt: "" }), "toolgate");

/**
 * @param {string} page
 * @param {Record<string, string>} [query] empty values are omitted
 */
export function address(page, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return `#/${page}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/**
 * @param {string} tool
 * @param {string} [key] distinguishes it from other links to the same tool
 */
export const toolLink = (tool, key = tool) =>
  h("a", { class: "mono", href: address("tools", { tool }), "data-key": key }, tool);

/**
 * Renders a toolgate message, showing the names in `backticks` as code.
 * @param {string} text
 */
export const sentence = (text) =>
  h("span", "", ...text.split("`").map((part, at) => (at % 2 ? h("code", "", part) : part)));

/**
 * @param {Tone} tone
 * @param {string} words
 */
export const state = (tone, words) => h("span", `state ${tone}`, words);

/**
 * @param {string} words
 * @param {Tone} [tone]
 */
export const tag = (words, tone = "off") => h("span", `tag ${tone}`, words);

/** @param {string[]} names */
export const chips = (names) => h("span", "chips", ...names.map((name) => h("code", "chip", name)));

/** @param {...Child} words */
export const empty = (...words) => h("div", "empty", h("p", "", ...words));

/**
 * @param {Tone} tone
 * @param {string} heading
 * @param {string} text
 * @param {...Child} more
 */
export const notice = (tone, heading, text, ...more) =>
  h(
    "div",
    { class: `notice ${tone}`, role: "alert" },
    h("strong", "", heading),
    sentence(text),
    ...more,
  );

/**
 * @param {string} title
 * @param {Child} aside
 * @param {...Child} content
 */
export const panel = (title, aside, ...content) =>
  h(
    "section",
    { class: "panel", "aria-label": title },
    h("header", "", h("h2", "", title), aside && h("div", "aside", aside)),
    ...content,
  );

/** @param {string} column */
const heading = (column) => ({
  name: column.replace("#", ""),
  style: column.startsWith("#") && "number",
});

/**
 * @param {string[]} columns a name that begins with `#` marks a numeric column
 * @param {...Child} bodies
 */
export function table(columns, ...bodies) {
  const heads = columns
    .map(heading)
    .map(({ name, style }) => h("th", { scope: "col", class: style }, name));
  return h("div", "scroll", h("table", "", h("thead", "", h("tr", "", ...heads)), ...bodies));
}

/**
 * Builds a cell labelled with its column, because a narrow screen hides the table's header.
 * @param {string} column
 * @param {...Child} content
 */
export function cell(column, ...content) {
  const { name, style } = heading(column);
  return h("td", { class: style, "data-column": name }, ...content);
}

/** @param {([name: string, value: Child] | false | undefined)[]} entries */
export const facts = (entries) =>
  h(
    "dl",
    "facts",
    ...present(entries).map(([name, value]) => h("div", "", h("dt", "", name), h("dd", "", value))),
  );

/** @param {string} [text] */
export const codeBlock = (text) => h("pre", { class: "code", tabindex: 0 }, text);

/** @param {Listed<unknown>} list */
export const andMore = ({ total, first }) =>
  total > first.length && h("span", "hint", `and ${count(total - first.length)} more`);

/**
 * @param {string} label
 * @param {string} text
 * @param {Element} shown the same text on the page
 */
export function copyButton(label, text, shown) {
  const copy = button(label, { class: "small", "aria-live": "polite" }, async () => {
    try {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    } catch {
      // Browsers deny the clipboard to a page on plain HTTP, so select the text instead.
      getSelection()?.selectAllChildren(shown);
      copy.textContent = "Selected: now copy it";
    }
    setTimeout(() => copy.replaceChildren(label), 2000);
  });
  return copy;
}
