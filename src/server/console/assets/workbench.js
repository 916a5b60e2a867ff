// The projection workbench: a sample on the left, its fields in the middle, and on the right the
// server's projection of the ticked fields.

import { catalogKey, reason } from "./api.js";
import { button, fill, h } from "./dom.js";
import { bytes } from "./format.js";
import { jsonBlock } from "./json.js";
import { codeBlock, copyButton, empty, notice, panel } from "./parts.js";
import { fieldTree } from "./tree.js";

/** @import { Api, Draft } from "./api.js" */
/** @import { Page } from "./app.js" */

const TYPING_PAUSE_MS = 200;
const MAX_SAMPLE_CHARS = 1 << 20;
const EXAMPLE = `{
  "total": 2,
  "traceId": "sample-trace",
  "items": [
    {
      "id": 1234567890123456789,
      "name": "Sample Agent",
      "mobile": "13800000001",
      "idCard": "SAMPLE-0001",
      "store": {"name": "示例门店", "code": "S7"},
      "tags": ["rentals", "new"]
    },
    {
      "id": 1234567890123456790,
      "name": "示例经纪人",
      "mobile": "13800000002",
      "email": "sample@example.com",
      "store": {"name": "Sample", "code": "S9"},
      "tags": []
    }
  ]
}`;

/**
 * @param {number} before
 * @param {number} after
 */
function saving(before, after) {
  const change = Math.abs(before - after);
  const words = `${bytes(change)} ${after > before ? "added" : "saved"} (${Math.round((100 * change) / before)}%)`;
  return h(
    "span",
    { role: "status" },
    `${bytes(before)} → ${bytes(after)}, `,
    h("strong", after > before ? "" : "saved", words),
  );
}

/** @param {Draft} [draft] */
function results(draft) {
  const { output, error, yaml, bytesIn = 0, bytesOut } = draft ?? {};
  const text = yaml && codeBlock(yaml);
  const refused = error && notice("bad", "The projector refuses this", error.message);
  return [
    panel(
      "What the model gets",
      bytesOut ? saving(bytesIn, bytesOut) : null,
      output ? jsonBlock(output) : (refused ?? empty("Nothing passes until you tick it.")),
    ),
    panel(
      "YAML",
      text && copyButton("Copy YAML", yaml, text),
      text || empty("The lines to copy into a manifest appear here."),
    ),
  ];
}

/**
 * @param {Api} api
 * @returns {Page}
 */
export function workbenchPage(api) {
  /** @type {Map<string, string>} */
  const picks = new Map();
  /** @type {ReturnType<typeof fieldTree> | undefined} */
  let tree;
  /** @type {?boolean} */
  let isMcp = null;
  let [drawn, loaded, turn, timer] = ["", "", 0, 0];
  const sample = h("textarea", {
    class: "code",
    spellcheck: "false",
    placeholder: "Paste a result as JSON. It is not stored, and goes to no upstream.",
    "aria-label": "Sample result",
  });
  const schemas = h("select", { "aria-label": "Locked output schema" });
  const toolName = h("input", {
    type: "text",
    placeholder: "The tool's name. Without it, every policy applies.",
    "aria-label": "The tool's name, for its policies",
  });
  const forTool = h("div", { class: "picker", hidden: true }, toolName);
  const whole = h("input", { type: "checkbox" });
  const [fields, output, caveat] = [h("div", "body"), h("div", "results"), h("div")];

  /** @param {HTMLElement} why */
  function clear(why) {
    [tree, drawn] = [undefined, ""];
    fill(fields, why);
    fill(output, ...results());
  }

  async function project() {
    clearTimeout(timer);
    const mine = ++turn;
    if (!sample.value.trim()) {
      const example = button("try an example", "link", () => begin(EXAMPLE));
      return clear(empty("Paste a sample, pick a locked schema, or ", example, "."));
    }
    try {
      // Check here: the server would close the connection, and the browser would hide the reason.
      if (sample.value.length > MAX_SAMPLE_CHARS)
        throw new Error("it is over 1 MiB; a few items of each list are enough");
      const draft = await api.project({
        sample: sample.value,
        isMcp,
        tool: toolName.value.trim() || null,
        picks: Object.fromEntries(picks),
      });
      if (mine !== turn) return;
      whole.checked = draft.isMcp;
      forTool.hidden = !draft.hasPolicies;
      if (drawn !== JSON.stringify(draft.rows)) {
        [tree, drawn] = [fieldTree(draft.rows, picks, project), JSON.stringify(draft.rows)];
        fill(
          fields,
          draft.isCut &&
            notice("warn", "Not all fields are listed", "the sample has too many, or too deep"),
          tree.element,
        );
      }
      fill(output, ...results(draft));
    } catch (error) {
      if (mine === turn) clear(notice("bad", "Cannot use this sample", reason(error)));
    }
  }

  /** @param {string} text */
  function begin(text) {
    [sample.value, isMcp, drawn] = [text, null, ""];
    picks.clear();
    sample.setSelectionRange(0, 0);
    sample.focus();
    sample.scrollTo(0, 0);
    project();
  }

  function projectAfterPause() {
    clearTimeout(timer);
    timer = setTimeout(project, TYPING_PAUSE_MS);
  }

  toolName.addEventListener("input", projectAfterPause);
  sample.addEventListener("input", () => {
    [schemas.value, isMcp] = ["", null];
    fill(caveat);
    projectAfterPause();
  });
  whole.addEventListener("change", () => {
    isMcp = whole.checked;
    project();
  });
  schemas.addEventListener("change", async () => {
    const [tool, upstream] = [
      schemas.value,
      schemas.selectedOptions[0]?.closest("optgroup")?.label,
    ];
    if (!upstream) return;
    try {
      const { sample: text, isCut } = await api.sample(upstream, tool);
      if (schemas.value !== tool) return;
      const more = isCut ? " The schema has more fields, or repeats itself." : "";
      fill(
        caveat,
        h("p", "foot hint", `These values are made up, so the sizes are only a guide.${more}`),
      );
      begin(text);
      schemas.focus();
    } catch (error) {
      clear(notice("bad", "Cannot use this schema", reason(error)));
    }
  });
  project();

  const all = h(
    "span",
    "buttons",
    button("Tick all", "small", () => tree?.tickAll(true)),
    button("Clear", "small", () => tree?.tickAll(false)),
  );
  return {
    element: h(
      "div",
      "workbench",
      panel(
        "Sample",
        h("label", "check", whole, "A whole MCP result"),
        h("div", "picker", schemas),
        sample,
        caveat,
      ),
      panel("Fields", all, forTool, fields),
      output,
    ),
    async refresh(overview) {
      if (loaded === catalogKey(overview)) return;
      const groups = (await api.schemas()).map(({ upstream, tools }) =>
        h(
          "optgroup",
          { label: upstream },
          ...tools.map((tool) => h("option", { value: tool }, tool)),
        ),
      );
      const none = groups.length
        ? "Pick a locked output schema…"
        : "No lock file holds an output schema";
      fill(schemas, h("option", { value: "" }, none), ...groups);
      [schemas.disabled, loaded] = [!groups.length, catalogKey(overview)];
    },
  };
}
