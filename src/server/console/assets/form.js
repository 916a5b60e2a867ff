// A form for a tool's arguments. It writes JSON text piece by piece, so a number is sent as it was
// typed. It accepts any JSON, so that the admin can see how the pipeline validates arguments.

import { h, select } from "./dom.js";
import { tag } from "./parts.js";

/** @import { Input } from "./api.js" */
/** @typedef {{element: HTMLElement, read: () => string}} Control `read` gives JSON text, or "" to leave it out */

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** @param {string} json */
const unquoted = (json) => (json.startsWith('"') && JSON.parse(json)) || json;

/**
 * Lists a value's constraints, using the JSON Schema keywords.
 * @param {Input} input
 */
export function rules({ limits, options, default: usual }) {
  const more = [
    options.length > 0 && `one of ${options.map(unquoted).join(", ")}`,
    usual && `default ${usual}`,
  ];
  return [...limits, ...more].filter(Boolean).join(" · ");
}

/** @param {import("./dom.js").Attributes} attributes */
export function jsonBox(attributes) {
  const element = h("textarea", { class: "mono", spellcheck: "false", ...attributes });
  const read = () => {
    const text = element.value.trim();
    try {
      JSON.parse(text || "null");
      element.setCustomValidity("");
    } catch {
      element.setCustomValidity("This is not JSON. Strings need straight double quotes.");
    }
    return text;
  };
  element.addEventListener("input", read);
  return { element, read };
}

/**
 * @param {Input} input
 * @returns {Control}
 */
function control({ kind, options, default: usual }) {
  const choices = options.length || kind !== "boolean" ? options : ["true", "false"];
  if (choices.length) {
    const none = usual ? `default: ${unquoted(usual)}` : "not set";
    /** @type {[string, string][]} */
    const listed = choices.map((json) => [json, unquoted(json)]);
    const element = select({}, [["", none], ...listed]);
    return { element, read: () => element.value };
  }
  if (kind !== "string" && kind !== "integer" && kind !== "number") {
    return jsonBox({ rows: 2, placeholder: usual ?? (kind === "array" ? "[…]" : "JSON") });
  }
  const element = h("input", {
    placeholder: usual && unquoted(usual),
    autocomplete: "off",
    spellcheck: "false",
  });
  const read = () => {
    const number = kind === "string" ? "" : element.value.normalize("NFKC").trim();
    return NUMBER.test(number) ? number : element.value && JSON.stringify(element.value);
  };
  return { element, read };
}

/**
 * @param {Input} input
 * @returns {Control}
 */
function field(input) {
  const caption = [
    h("code", "", input.name),
    h("span", "hint", [input.kind, ...input.limits].filter(Boolean).join(" · ")),
    input.required && tag("required"),
  ];
  const hint = input.description && h("span", "hint", input.description);
  if (input.inputs.length) {
    const { element, read } = members(input.inputs);
    return {
      element: h("fieldset", "", h("legend", "caption", ...caption), hint, element),
      read: () => (read() === "{}" && !input.required ? "" : read()),
    };
  }
  const { element, read } = control(input);
  element.setAttribute("name", input.name);
  return { element: h("label", "field", h("span", "caption", ...caption), element, hint), read };
}

/**
 * Builds the control for an object, whose value has only the inputs that are filled in.
 * @param {Input[]} inputs
 * @returns {Control}
 */
export function members(inputs) {
  const fields = inputs.map((input) => ({ key: JSON.stringify(input.name), ...field(input) }));
  const written = () => fields.flatMap(({ key, read }) => (read() ? `${key}: ${read()}` : []));
  return {
    element: h("div", "fields", ...fields.map((field) => field.element)),
    read: () => `{${written().join(", ")}}`,
  };
}
