// The first page: what is live, how it is doing, and what has gone wrong lately.

import { auditTable } from "./audit.js";
import { charts } from "./charts.js";
import { h, update } from "./dom.js";
import { clock, count } from "./format.js";
import { address, andMore, empty, facts, panel, sentence, state, tag } from "./parts.js";
import { upstreamList } from "./upstreams.js";

/** @import { Api, Finding, Overview } from "./api.js" */
/** @import { Page } from "./app.js" */

const FAILURES_SHOWN = 6;

/** @param {Overview} overview */
function summary(overview) {
  const { ready, audit, redisConnected, reloads, rejectedReloads } = overview;
  const trouble = audit === "good" ? "stopping" : `not ready: the audit log is ${audit}`;
  /** @type {Parameters<typeof facts>[0]} */
  const entries = [
    ["Service", ready ? state("good", "ready") : state("bad", trouble)],
    ["Live revision", h("code", "", overview.revision)],
    ["Live since", clock(overview.loadedAt)],
    ["Tools", count(overview.tools)],
    ["Reloads", `${count(reloads)} applied, ${count(rejectedReloads)} rejected`],
    ["Version", overview.version],
  ];
  if (redisConnected !== null) {
    entries.push([
      "Redis",
      redisConnected ? state("good", "connected") : state("bad", "unreachable"),
    ]);
  }
  return facts(entries);
}

/** @param {Finding} finding */
const diagnostic = ({ severity, code, place, message, fix }) =>
  h(
    "li",
    "",
    h("p", "", tag(code, severity === "error" ? "bad" : "warn"), " ", h("code", "quiet", place)),
    h("p", "", sentence(message)),
    fix && h("p", "quiet", "Fix: ", sentence(fix)),
  );

/**
 * @param {Api} api
 * @param {() => Promise<void>} refresh
 * @returns {Page}
 */
export function overviewPage(api, refresh) {
  const [top, graphs, failures] = [h("div", "stack"), h("div", "charts"), h("div")];
  const upstreams = upstreamList(api, refresh);
  const all = h("a", { href: address("audit") }, "All recent calls");
  return {
    element: h(
      "div",
      "page",
      top,
      graphs,
      upstreams.element,
      panel("Refused or failed", all, failures),
    ),
    async refresh(overview) {
      const activity = await api.activity();
      const errors = overview.reloadErrors;
      update(
        top,
        summary(overview),
        errors.total > 0 &&
          panel(
            "Why the last edit is not live",
            andMore(errors),
            h("ul", "findings", ...errors.first.map(diagnostic)),
          ),
      );
      update(graphs, ...charts(activity));
      upstreams.show(overview.upstreams);
      const lines = activity.lines.filter((line) => line.status !== "ok").slice(0, FAILURES_SHOWN);
      update(
        failures,
        lines.length
          ? auditTable(lines, activity)
          : empty("No call has been refused or has failed."),
      );
    },
  };
}
