// Recent audit lines: the table, and the page that searches them.

import { button, h, select, update } from "./dom.js";
import { clock, counted, duration } from "./format.js";
import { empty, panel, sentence, state, table, toolLink } from "./parts.js";

/** @import { Activity, Api, Line } from "./api.js" */
/** @import { Page } from "./app.js" */

/** The engine working as meant, where other codes say that something is broken. */
const REFUSALS = new Set([
  "unauthenticated",
  "forbidden",
  "unknown_tool",
  "invalid_arguments",
  "request_too_large",
  "rate_limited",
  "upstream_denied",
  "cancelled",
]);

/** @param {string} status */
export const statusMark = (status) =>
  state(status === "ok" ? "good" : REFUSALS.has(status) ? "warn" : "bad", status);

/**
 * @param {Line[]} lines
 * @param {{namesCallers: boolean, namesTools?: boolean}} shows
 */
export function auditTable(lines, { namesCallers, namesTools = true }) {
  const namesAgents = lines.some((line) => line.agent);
  const row = (/** @type {Line} */ line) =>
    h(
      "tr",
      "",
      h("td", "quiet tight", h("time", { title: line.time }, clock(line.time))),
      namesTools &&
        h(
          "td",
          "mono name",
          line.tool && line.isDeclared
            ? toolLink(line.tool, line.time + line.requestId)
            : h("span", "", line.tool),
        ),
      h("td", "tight", statusMark(line.status)),
      h("td", "number", duration(line.durationMs)),
      h(
        "td",
        "wide",
        sentence([line.error, line.attempts > 1 && "tried twice"].filter(Boolean).join("; ")),
      ),
      namesCallers &&
        h(
          "td",
          "name",
          line.caller && h("span", "", `${line.caller.tenant} / ${line.caller.user}`),
        ),
      namesAgents && h("td", "name", h("span", "", line.agent)),

      h("td", "", h("code", { class: "id quiet", title: line.requestId }, line.requestId)),
    );
  const columns = [
    "Time",
    namesTools && "Tool",
    "Status",
    "#Took",
    "Why",
    namesCallers && "Caller",
    namesAgents && "Agent",

    "Request",
  ];
  const list = table(
    columns.flatMap((name) => name || []),
    h("tbody", "", ...lines.map(row)),
  );
  list.classList.add("stacks");
  return list;
}

/**
 * @param {Api} api
 * @returns {Page}
 */
export function auditPage(api) {
  /** @type {Activity | undefined} */
  let activity;
  let isPaused = false;
  const search = h("input", {
    type: "search",
    placeholder: "Tool, status, reason or request id",
    "aria-label": "Search audit lines",
  });
  const which = select({ "aria-label": "Which calls" }, [
    ["all", "All calls"],
    ["failed", "Refused or failed"],
  ]);
  const pause = button("Pause", "", () => {
    isPaused = !isPaused;
    pause.textContent = isPaused ? "Resume" : "Pause";
  });
  const [body, total] = [h("div"), h("span")];

  function draw() {
    if (!activity) return;
    const words = search.value.toLowerCase().split(/\s+/);
    const lines = activity.lines.filter(({ tool, status, error, requestId, agent, caller }) => {
      const text = [tool, status, error, requestId, agent, caller?.tenant, caller?.user]
        .join(" ")
        .toLowerCase();
      return (
        (which.value === "all" || status !== "ok") && words.every((word) => text.includes(word))
      );
    });
    total.textContent = counted(lines.length, "line");
    const none = activity.lines.length ? "No recent call matches." : "No tool has been called yet.";
    update(body, lines.length ? auditTable(lines, activity) : empty(none));
  }
  search.addEventListener("input", draw);
  which.addEventListener("change", draw);

  return {
    element: h(
      "div",
      "page",
      h("div", "toolbar", search, which, pause),
      panel("Recent calls", total, body),
      h(
        "p",
        "hint",
        "The last 200 successes and the last 200 failures of this process. The audit log has them all.",
      ),
    ),
    async refresh() {
      if (isPaused) return;
      activity = await api.activity();
      draw();
    },
  };
}
