// One tool: what it takes, needs and exposes, how its calls have gone, and the way to try it.

import { reason } from "./api.js";
import { auditTable } from "./audit.js";
import { charts } from "./charts.js";
import { fill, h, update } from "./dom.js";
import { rules } from "./form.js";
import { counted } from "./format.js";
import { jsonBlock } from "./json.js";
import { address, chips, empty, facts, notice, panel, sentence, table, tag } from "./parts.js";
import { trial } from "./trial.js";

/** @import { Api, Brief, Input, Tool } from "./api.js" */

const CALLS_SHOWN = 10;

/**
 * @param {Input[]} inputs
 * @param {string} prefix
 * @returns {HTMLElement[]}
 */
const parameterRows = (inputs, prefix) =>
  inputs.flatMap((input) => [
    h(
      "tr",
      "",
      h("td", "name", h("code", "", h("span", "quiet", prefix), input.name)),
      h("td", "tight", input.kind ?? "any", " ", input.required && tag("required")),
      h(
        "td",
        "wide",
        input.description && h("p", "", input.description),
        h("p", "quiet", rules(input)),
      ),
    ),
    ...parameterRows(input.inputs, `${prefix}${input.name}.`),
  ]);

/** @param {Tool} tool */
function parameters({ inputs, schema }) {
  return panel(
    "Parameters",
    null,
    inputs.length
      ? table(["Name", "Type", "Rules"], h("tbody", "", ...parameterRows(inputs, "")))
      : empty("It names no arguments."),
    h("details", "", h("summary", "", "JSON Schema"), jsonBlock(schema)),
  );
}

/** @param {Tool} tool */
function exposed({ fields }) {
  if (!fields)
    return panel("Exposed fields", null, empty("It answers in prose, which passes whole."));
  const rows = fields.map(({ path, mask, options }) =>
    h(
      "tr",
      "",
      h("td", "wide", h("code", "", path)),
      h(
        "td",
        "tight",
        h(
          "span",
          "chips",
          mask ? tag(`masked: ${mask}`, "warn") : tag("exposed", "good"),
          ...options.map((option) => tag(option)),
        ),
      ),
    ),
  );
  const masked = fields.filter((field) => field.mask).length;
  return panel(
    "Exposed fields",
    `${counted(fields.length, "path")}, ${masked} masked`,
    table(["Path", "Passes as"], h("tbody", "", ...rows)),
    h("p", "foot hint", "Everything else in the result is dropped."),
  );
}

/**
 * @param {Api} api
 * @param {Tool} tool
 */
function view(api, tool) {
  const [graphs, calls] = [h("div", "charts"), h("div")];
  const refresh = async () => {
    const activity = await api.activity(tool.name);
    const lines = activity.lines.slice(0, CALLS_SHOWN);
    update(graphs, ...charts(activity));
    update(
      calls,
      lines.length
        ? auditTable(lines, { ...activity, namesTools: false })
        : empty("No recent calls."),
    );
  };
  const tabs = [
    {
      id: "",
      name: "Details",
      content: h("div", "stack", graphs, h("div", "pair", parameters(tool), exposed(tool))),
    },
    { id: "try", name: "Try it", content: trial(api, tool, refresh) },
  ].map(({ id, name, content }) => {
    const href = address("tools", id ? { tool: tool.name, tab: id } : { tool: tool.name });
    return { id, content, link: h("a", { href }, name) };
  });
  const element = h(
    "div",
    "stack",
    h(
      "header",
      "heading",
      h(
        "h1",
        "",
        h("code", "", tool.name),
        tool.readOnly ? tag("read-only") : tag("writes", "warn"),
      ),
      tool.title && h("p", "title", tool.title),
      h("p", "description", tool.description),
    ),
    facts([
      ["Upstream", h("code", "", tool.upstream, h("span", "quiet", " → "), tool.target)],
      ["Capabilities", chips(tool.capabilities)],
      ["Data scopes", chips(tool.dataScopes)],
      ["Agents", tool.agents.length ? chips(tool.agents) : "–"],
      ["Source", h("code", "", tool.source)],
    ]),
    h("nav", { class: "tabs", "aria-label": "This tool" }, ...tabs.map((tab) => tab.link)),
    ...tabs.map((tab) => tab.content),
    panel("Recent calls", null, calls),
  );
  /** @param {string} chosen */
  const turnTo = (chosen) => {
    for (const { id, content, link } of tabs) {
      content.hidden = id !== (chosen === "try" ? chosen : "");
      link.ariaCurrent = content.hidden ? null : "page";
    }
  };
  return { element, refresh, turnTo, name: tool.name, digest: JSON.stringify(tool) };
}

/** @param {Api} api */
export function toolPane(api) {
  const element = h("section", { class: "detail", tabindex: -1, "aria-label": "The chosen tool" });
  /** @type {ReturnType<typeof view> | undefined} */
  let current;
  let [wanted, tab] = ["", ""];

  /**
   * @param {string} name
   * @param {...import("./dom.js").Child} why
   */
  function unavailable(name, ...why) {
    current = undefined;
    fill(
      element,
      h("div", "stack", h("header", "heading", h("h1", "", h("code", "", name))), ...why),
    );
  }

  return {
    element,
    refresh: async () => current?.refresh(),
    /**
     * @param {Brief} brief
     * @param {string} chosenTab
     * @param {string} edition
     */
    async show({ name, withheld, source }, chosenTab, edition) {
      tab = chosenTab;
      current?.turnTo(tab);
      const asked = `${edition} ${name}`;
      if (asked === wanted) return;
      wanted = asked;
      if (withheld) {
        return unavailable(
          name,
          facts([
            ["Not offered", sentence(withheld)],
            ["Source", h("code", "", source)],
          ]),
        );
      }
      try {
        const fresh = view(api, await api.tool(name));
        // A reload that leaves this tool alone must not clear its form.
        if (asked !== wanted || fresh.digest === current?.digest) return;
        await fresh.refresh();
        if (asked !== wanted) return;
        current = fresh;
        current.turnTo(tab);
        fill(element, current.element);
      } catch (error) {
        if (asked !== wanted) return;
        wanted = "";
        unavailable(name, notice("bad", "Not shown", reason(error)));
      }
    },
  };
}
