// The sign-in form. The token is stored until the tab closes, and is sent only as a bearer token.

import { h } from "./dom.js";
import { brand, notice } from "./parts.js";

const KEY = "toolgate.token";

/**
 * Extracts a pasted token, which may be bare, quoted, as a header's value, or in a sign-in link.
 * @param {string} pasted
 */
const tidy = (pasted) => pasted.replace(/^.*#token=|^\W*bearer\s|[\s"']/gis, "");

/** Moves a link's token out of the address bar and the history. Returns whether there was one. */
export function takeLinkToken() {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token === undefined) return false;
  history.replaceState(null, "", location.pathname);
  sessionStorage.setItem(
    KEY,
    token.replace(/%([2-7][\da-f])/gi, (escaped) => decodeURIComponent(escaped)),
  );
  return true;
}

export const storedToken = () => sessionStorage.getItem(KEY);

export const forgetToken = () => sessionStorage.removeItem(KEY);

/**
 * @param {string | undefined} problem why the last token was rejected
 * @param {() => void} done
 */
export function signIn(problem, done) {
  const input = h("input", { id: "token", type: "password", autocomplete: "off", required: true });
  const form = h(
    "form",
    "sign-in",
    h("h1", "", brand()),
    problem && notice("bad", "Not signed in", problem),
    h("label", { for: "token" }, "Login token"),
    input,
    h(
      "p",
      "hint",
      "Of a user with the capability ",
      h("code", "", "toolgate.admin"),
      ". It is kept in this tab only.",
    ),
    h("button", "primary", "Sign in"),
  );
  input.addEventListener("input", () => {
    const isSendable = /^[!-~]*$/.test(tidy(input.value));
    input.setCustomValidity(
      isSendable ? "" : "A token holds only ASCII letters, digits and signs.",
    );
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem(KEY, tidy(input.value));
    done();
  });
  document.title = "Sign in · toolgate";
  document.body.replaceChildren(h("main", "alone", form));
  input.focus();
}
