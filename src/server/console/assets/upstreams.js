// One list of every declared upstream, MCP and REST alike.

import { reason } from "./api.js";
import { button, h, update } from "./dom.js";
import { clock, count, counted } from "./format.js";
import {
  address,
  andMore,
  cell,
  chips,
  empty,
  panel,
  sentence,
  state,
  table,
  toolLink,
} from "./parts.js";

/** @import { Api, Health, Listed, Sync, Upstream } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Tone } from "./parts.js" */

const COLUMNS = [
  "Upstream",
  "Transport",
  "State",
  "Health",
  "Breaker",
  "#Tools",
  "#Sessions",
  "#In flight",
  "Sync",
  "#",
];
/** @type {Record<string, [Tone, string]>} */
const STATES = {
  synced: ["good", "synced"],
  drifted: ["warn", "drifted"],
  failed: ["off", "sync failed"],
  never: ["off", "not checked"],
  open_for_some: ["warn", "open for some"],
  open: ["bad", "open"],
};
/** The error codes that describe the upstream's health, and not just one call. */
const HEALTH_ERRORS = new Map([
  ["upstream_unavailable", "unreachable"],
  ["upstream_timeout", "timing out"],
  ["upstream_auth_failed", "no token"],
  ["outcome_unknown", "not answering"],
]);
/** Longer lists of names are folded. */
const MAX_UNFOLDED = 12;

/** @param {string} name */
const stateOf = (name) => state(...(STATES[name] ?? ["off", name]));

/** @param {Upstream} upstream */
function health({ lastCall }) {
  if (!lastCall) return state("off", "no calls yet");
  const healthError = HEALTH_ERRORS.get(lastCall);
  const mark = healthError ? state("bad", healthError) : state("good", "answering");
  mark.title = `Its last call: ${lastCall}`;
  return mark;
}

/**
 * @param {Upstream} upstream
 * @param {Health} live
 */
function liveCells(upstream, { breaker, openSessions, inFlight }) {
  const { name, transport, sync, tools = 0 } = upstream;
  const link = { href: address("tools", { upstream: name }), "data-key": `tools ${name}` };
  return [
    cell("Health", health(upstream)),
    cell("Breaker", breaker === "closed" ? breaker : stateOf(breaker)),
    cell("#Tools", h("a", link, count(tools))),
    cell("#Sessions", transport === "rest" ? "–" : count(openSessions)),
    cell("#In flight", count(inFlight)),
    cell("Sync", sync && stateOf(sync.state), sync?.time && h("time", "quiet", clock(sync.time))),
  ];
}

/**
 * @param {Api} api
 * @param {() => Promise<void>} refresh
 */
export function upstreamList(api, refresh) {
  /** @type {Upstream[]} */
  let upstreams = [];
  /** @type {[Set<string>, Set<string>]} */
  const [checking, unfolded] = [new Set(), new Set()];
  /** @type {Map<string, string>} */
  const refusals = new Map();
  const [body, total] = [h("div", "upstreams stacks"), h("span")];

  /** @param {string} name */
  async function check(name) {
    if (checking.has(name)) return;
    checking.add(name);
    refusals.delete(name);
    // Clear the selection, because `update` does not redraw selected text.
    getSelection()?.removeAllRanges();
    draw();
    await api.sync(name).catch((error) => refusals.set(name, reason(error)));
    await refresh();
    checking.delete(name);
    draw();
  }

  /**
   * @param {string} key
   * @param {number} length
   * @param {(shown: number) => Child[]} list
   */
  function folded(key, length, list) {
    const isOpen = unfolded.has(key);
    const toggle = () => {
      if (!unfolded.delete(key)) unfolded.add(key);
      draw();
    };
    const attributes = { class: "link", "data-key": key, "aria-expanded": String(isOpen) };
    return [
      ...list(isOpen ? length : MAX_UNFOLDED),
      length > MAX_UNFOLDED &&
        button(isOpen ? "Show fewer" : `Show all ${count(length)}`, attributes, toggle),
    ];
  }

  /**
   * @param {string} name
   * @param {Sync} sync
   * @returns {[string, Child[]][]}
   */
  function findings(name, { state, reason, breaking, harmless, undeclared }) {
    /** @type {[string, Listed<unknown>, (end: number) => Child[]][]} */
    const lists = [
      [
        "Breaks",
        breaking,
        (end) =>
          breaking.first
            .slice(0, end)
            .map(({ tool, reason }) =>
              h("p", "", toolLink(tool, tool + reason), ": ", sentence(reason)),
            ),
      ],
      [
        "Changed",
        harmless,
        (end) => harmless.first.slice(0, end).map((change) => h("p", "", sentence(change))),
      ],
      ["Not exposed", undeclared, (end) => [chips(undeclared.first.slice(0, end))]],
    ];
    /** @type {[string, Child[]][]} */
    const all = [];
    const why = refusals.get(name) ?? (state === "drifted" ? null : reason);
    if (why)
      all.push([state === "failed" || refusals.has(name) ? "Reason" : "Sync", [sentence(why)]]);
    for (const [label, list, show] of lists.filter(([, list]) => list.total)) {
      const key = `${label} ${name}`;
      all.push([
        label,
        [...folded(key, list.first.length, show), unfolded.has(key) && andMore(list)],
      ]);
    }
    return all;
  }

  /** @param {Upstream} upstream */
  function rows(upstream) {
    const { name, transport, live, sync, withheld } = upstream;
    const label = checking.has(name) ? "Checking…" : sync?.state === "failed" ? "Retry" : "Check";
    const title = `List the tools of ${name} again, as you`;
    const action =
      sync &&
      button(label, { class: "small", "data-key": `sync ${name}`, title }, () => check(name));
    const row = h(
      "tr",
      "",
      h("th", { scope: "row", class: "mono", title: upstream.source }, name),
      cell("Transport", transport),
      cell("State", live ? "enabled" : "off"),
      ...(live
        ? [...liveCells(upstream, live), h("td", "number action", action)]
        : [h("td", { class: "wide", colspan: 7 }, sentence(withheld ?? ""))]),
    );
    const notes = (sync ? findings(name, sync) : []).flatMap(([label, content]) => [
      h("dt", "", label),
      h("dd", "", ...content),
    ]);
    return h(
      "tbody",
      { class: (withheld || sync?.state === "failed") && "greyed", "data-upstream": name },
      row,
      notes.length > 0 &&
        h("tr", "notes", h("td"), h("td", { class: "wide", colspan: 9 }, h("dl", "", ...notes))),
    );
  }

  function draw() {
    total.textContent = counted(upstreams.length, "upstream");
    if (!upstreams.length) return update(body, empty("No manifest declares an upstream yet."));
    // Keep the table element, so that it keeps its scroll position.
    if (!body.querySelector("table")) update(body, table(COLUMNS));
    const list = body.querySelector("table");
    if (list?.tHead) update(list, list.tHead, ...upstreams.map(rows));
  }

  return {
    element: panel("Upstreams", total, body),
    /** @param {Upstream[]} fresh */
    show(fresh) {
      upstreams = fresh.toSorted((a, b) => Number(!a.live) - Number(!b.live));
      draw();
    },
  };
}
