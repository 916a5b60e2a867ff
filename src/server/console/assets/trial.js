// Trying a tool: its form, the question before a write, and what each step decided.

import { Refusal, reason } from "./api.js";
import { statusMark } from "./audit.js";
import { button, fill, h } from "./dom.js";
import { jsonBox, members } from "./form.js";
import { duration } from "./format.js";
import { jsonBlock } from "./json.js";
import { copyButton, empty, notice, panel, sentence } from "./parts.js";

/** @import { Api, Tool, Trial } from "./api.js" */

/**
 * @param {Tool} tool
 * @param {string} args
 * @returns {Promise<boolean>}
 */
function confirmWrite(tool, args) {
  const dialog = h(
    "dialog",
    { "aria-labelledby": "question" },
    h("h2", { id: "question" }, "Call a tool that writes?"),
    h(
      "p",
      "",
      h("code", "", tool.name),
      " changes data in ",
      h("code", "", tool.upstream),
      ". This is a real call, made as you.",
    ),
    h("pre", "code", args || "{}"),
    h(
      "div",
      "buttons",
      button("Cancel", { autofocus: true }, () => dialog.close()),
      button("Make the call", "danger", () => dialog.close("yes")),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

/** @param {Trial} trial */
function report({ steps, result, error, requestId }) {
  const rows = steps.map(({ stage, passed, decision, tookMs }) =>
    h(
      "li",
      passed ? "good" : "bad",
      h(
        "span",
        { class: "mark", role: "img", "aria-label": passed ? "passed" : "failed" },
        passed ? "✓" : "✕",
      ),
      h("strong", "", stage),
      sentence(decision),
      h("span", "number quiet", duration(tookMs)),
    ),
  );
  const block = result !== null && jsonBlock(result);
  return [
    panel("Steps", h("code", "", requestId), h("ol", "steps", ...rows)),
    block && panel("What the model gets", copyButton("Copy", result, block), block),
    error &&
      panel(
        "What the model gets",
        statusMark(error.code),
        h("p", { class: "padded", role: "alert" }, sentence(error.message)),
      ),
  ];
}

/**
 * @param {Api} api
 * @param {Tool} tool
 * @param {() => Promise<void>} called
 */
export function trial(api, tool, called) {
  const [fields, raw] = [
    members(tool.inputs),
    jsonBox({ rows: 8, "aria-label": "Arguments as JSON" }),
  ];
  if (!tool.inputs.length) fields.element.append(h("p", "hint", "It names no arguments."));
  const asJson = h("input", { type: "checkbox" });
  const editor = h("div", "", fields.element);
  const submit = h("button", "primary", tool.readOnly ? "Call" : "Call…");
  const form = h(
    "form",
    "padded stack",
    editor,
    h("div", "buttons", submit, h("span", "hint", "A real call, made as you and audited.")),
  );
  const outcome = h(
    "div",
    { class: "stack", "aria-live": "polite" },
    panel(
      "Steps",
      null,
      empty("Call the tool to see what each step decides, and what the model would get."),
    ),
  );

  asJson.addEventListener("change", () => {
    if (asJson.checked) raw.element.value = fields.read();
    raw.read();
    fill(editor, (asJson.checked ? raw : fields).element);
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    const args = (asJson.checked ? raw : fields).read();
    if (!tool.readOnly && !(await confirmWrite(tool, args))) return;
    // Not `disabled`, which would drop the focus.
    submit.ariaDisabled = outcome.ariaBusy = "true";
    try {
      fill(outcome, ...report(await api.try(tool.name, args, !tool.readOnly)));
    } catch (error) {
      const wasRefused = error instanceof Refusal && error.status >= 400 && error.status < 500;
      const heading = wasRefused ? "Not called" : "The call may or may not have been made";
      fill(outcome, notice("bad", heading, reason(error)));
    }
    submit.ariaDisabled = outcome.ariaBusy = null;
    // The next poll tries again, and says so if that fails too.
    await called().catch(() => {});
  });
  return h(
    "div",
    "trial",
    panel("Arguments", h("label", "check", asJson, "As JSON"), form),
    outcome,
  );
}
