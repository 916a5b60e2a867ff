// Makes a trial call: the form, the confirmation before a write, and each stage's decision.

import { ApiError, reason } from "./api.js";
import { statusMark } from "./audit.js";
import { button, fill, h } from "./dom.js";
import { jsonBox, members } from "./form.js";
import { clock, duration } from "./format.js";
import { jsonBlock } from "./json.js";
import { codeBlock, copyButton, empty, notice, panel, sentence } from "./parts.js";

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
    codeBlock(args || "{}"),
    h(
      "div",
      "buttons",
      button("Cancel", { autofocus: true }, () => dialog.close()),
      button("Make the call", "danger", () => dialog.close("yes")),
    ),
  );
  // Close the dialog on navigation, because another page could not show the call's result.
  const dismiss = () => dialog.close();
  addEventListener("hashchange", dismiss);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      removeEventListener("hashchange", dismiss);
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
    panel(
      "Steps",
      h("span", "", `${clock(Date.now())} · `, h("code", "", requestId)),
      h("ol", "steps", ...rows),
    ),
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
 * Builds a tool's trial form. It outlives the tool's page, so that neither navigation nor a catalog
 * reload loses the typed arguments or the last result.
 * @param {Api} api
 * @param {Tool} tool
 * @param {() => Promise<void>} called
 */
export function trial(api, tool, called) {
  let [fields, isTyped, isSent] = [members(tool.inputs), false, false];
  const raw = jsonBox({ rows: 8, "aria-label": "Arguments as JSON" });
  const asJson = h("input", { type: "checkbox" });
  const [editor, submit] = [h("div"), h("button", "primary")];
  const form = h(
    "form",
    "padded stack",
    editor,
    h("div", "buttons", submit, h("span", "hint", "A real call, made as you and audited.")),
  );
  const outcome = h("div", { class: "stack", "aria-live": "polite" });
  const say = (/** @type {string} */ words) => fill(outcome, panel("Steps", null, empty(words)));

  function draw() {
    const bare = !asJson.checked && !tool.inputs.length;
    fill(
      editor,
      bare ? h("p", "hint", "It names no arguments.") : (asJson.checked ? raw : fields).element,
    );
    submit.textContent = tool.readOnly ? "Call" : "Call…";
  }

  asJson.addEventListener("change", () => {
    if (asJson.checked) raw.element.value = fields.read();
    raw.read();
    draw();
  });
  form.addEventListener("input", () => {
    isTyped = true;
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    const [args, writes] = [(asJson.checked ? raw : fields).read(), !tool.readOnly];
    if (writes && !(await confirmWrite(tool, args))) return;
    isSent = true;
    // Setting `disabled` instead would drop the focus.
    submit.ariaDisabled = "true";
    say("The call has been sent. Waiting for its answer…");
    try {
      fill(outcome, ...report(await api.try(tool.name, args, writes)));
    } catch (error) {
      const wasRefused = error instanceof ApiError && error.status >= 400 && error.status < 500;
      const heading = wasRefused ? "Not called" : "The call may or may not have been made";
      fill(outcome, notice("bad", heading, reason(error)));
    }
    submit.ariaDisabled = null;
    await called();
  });
  say("Call the tool to see what each step decides, and what the model would get.");

  return {
    isUsed: () => isTyped || isSent,
    outcome: () => isSent && outcome,
    /**
     * Returns the form and the last result, for a newly drawn page of the tool.
     * @param {Tool} fresh the same tool, as it is now
     */
    follow(fresh) {
      if (JSON.stringify(fresh.inputs) !== JSON.stringify(tool.inputs))
        fields = members(fresh.inputs);
      tool = fresh;
      draw();
      const choice = h("label", "check", asJson, "As JSON");
      return h("div", "trial", panel("Arguments", choice, form), outcome);
    },
  };
}
