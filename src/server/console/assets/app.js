// The application shell: it signs the admin in, routes between pages, and polls the server.

import { Api, ApiError, reason } from "./api.js";
import { auditPage } from "./audit.js";
import { button, fill, h, update } from "./dom.js";
import { counted, who } from "./format.js";
import { overviewPage } from "./overview.js";
import { address, brand, notice } from "./parts.js";
import { forgetToken, signIn, storedToken, takeLinkToken } from "./session.js";
import { applyTheme, themePicker } from "./theme.js";
import { toolsPage } from "./tools.js";
import { workbenchPage } from "./workbench.js";

/** @import { Overview } from "./api.js" */

/**
 * @typedef {object} Page
 * @property {HTMLElement} element
 * @property {(query: URLSearchParams) => void} [enter] called when the URL selects this page
 * @property {(overview: Overview) => Promise<void>} refresh called after each poll, if shown
 * @property {() => void} [onPollError] called instead of `refresh` when a poll fails
 */

const POLL_MS = 3000;
/** @type {[id: string, title: string, make: (api: Api, refresh: () => Promise<void>) => Page][]} */
const PAGES = [
  ["", "Overview", overviewPage],
  ["tools", "Tools", toolsPage],
  ["audit", "Audit", auditPage],
  ["workbench", "Workbench", workbenchPage],
];

/** @param {Overview} overview */
function rejectedReload({ reloadErrors, heldFiles }) {
  const text = `${counted(reloadErrors.total, "problem")} in the manifests, and ${counted(heldFiles.total, "file")} held back. Every other change is live.`;
  const link = h("a", { href: address(""), "data-key": "problems" }, "See why");
  return reloadErrors.total > 0 && notice("warn", "Reload rejected", text, link);
}

/** @param {string} token */
function run(token) {
  const [api, session] = [new Api(token), new AbortController()];
  const pages = PAGES.map(([id, title, make]) => ({
    id,
    title,
    link: h("a", { href: address(id) }, title),
    ...make(api, refresh),
  }));
  let [page, timer, turn] = [pages[0], 0, 0];
  const [main, banners, user] = [
    h("main", { tabindex: -1 }),
    h("div", "banners"),
    h("span", "who"),
  ];
  const frame = [
    button("Skip to content", "skip", () => main.focus()),
    h(
      "header",
      "bar",
      brand(),
      h("nav", { class: "tabs", "aria-label": "Pages" }, ...pages.map(({ link }) => link)),
      h(
        "div",
        "account",
        user,
        themePicker(),
        button("Sign out", "bare", () => signOut()),
      ),
    ),
    banners,
    main,
  ];

  /** @param {string} [problem] */
  function signOut(problem) {
    session.abort();
    forgetToken();
    signIn(problem, start);
  }

  async function refresh() {
    clearTimeout(timer);
    if (session.signal.aborted) return;
    const mine = ++turn;
    const isLatest = () => mine === turn && !session.signal.aborted;
    const showFrame = () => main.isConnected || fill(document.body, ...frame);
    try {
      const overview = await api.overview();
      if (!isLatest()) return;
      showFrame();
      update(user, h("span", "", who(overview.caller)));
      await page?.refresh(overview);
      if (!isLatest()) return;
      main.classList.remove("stale");
      update(banners, rejectedReload(overview));
    } catch (error) {
      if (!isLatest()) return;
      if (error instanceof ApiError && [401, 403].includes(error.status))
        return signOut(error.message);
      showFrame();
      page?.onPollError?.();
      main.classList.add("stale");
      update(banners, notice("bad", "Out of date", `${reason(error)}. Trying again.`));
    }
    if (isLatest() && !document.hidden) timer = setTimeout(refresh, POLL_MS);
  }

  function route() {
    if (takeLinkToken()) {
      session.abort();
      return start();
    }
    const [id, query] = location.hash.slice(2).split("?");
    page = pages.find((page) => page.id === id) ?? pages[0];
    if (!page) return;
    for (const { link } of pages) link.ariaCurrent = link === page.link ? "page" : null;
    document.title = `${page.title} · toolgate`;
    if (!main.contains(page.element)) fill(main, page.element);
    page.enter?.(new URLSearchParams(query));
    refresh();
  }

  /** @param {KeyboardEvent} event */
  function focusSearch(event) {
    const search = main.querySelector("input[type=search]");
    const isTyping =
      event.target instanceof Element && event.target.matches("input, textarea, select");
    if (event.key !== "/" || isTyping || !(search instanceof HTMLInputElement)) return;
    event.preventDefault();
    search.focus();
    search.select();
  }

  const { signal } = session;
  addEventListener("hashchange", route, { signal });
  addEventListener("keydown", focusSearch, { signal });
  document.addEventListener("visibilitychange", refresh, { signal });
  route();
}

function start() {
  takeLinkToken();
  const token = storedToken();
  if (token) run(token);
  else signIn(undefined, start);
}

applyTheme();
// This handles URL changes while signed out. Once signed in, `run` handles them.
addEventListener("hashchange", () => storedToken() || start());
start();
