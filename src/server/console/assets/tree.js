// Shows a sample's fields as a tree of checkboxes. Only one row is a tab stop; arrows move it.

import { button, h, select } from "./dom.js";
import { sentence, tag } from "./parts.js";

/** @import { Row } from "./api.js" */

/** @type {[string, string][]} */
const FIELD_OPTIONS = [
  ["plain", "as it is"],
  ["last4", "mask: last4"],
  ["email", "mask: email"],
  ["redact", "mask: redact"],
  ["string", "as: string"],
];

/** @param {Row} row */
const isGroup = (row) => row.kind === "object" || row.kind === "list";

/**
 * A row that a policy refuses cannot be ticked. It is not `disabled`, so the arrows can reach it.
 * @param {Row} row
 */
const isOffered = (row) => !isGroup(row) && !row.refusal;

/**
 * Returns the option, such as a mask, that a field gets when it is first ticked.
 * @param {Row} row
 */
function usual({ isPersonal, example }) {
  if (isPersonal) return "redact";
  const isLong = /^-?\d+$/.test(example ?? "") && !Number.isSafeInteger(Number(example));
  return isLong ? "string" : "plain";
}

/**
 * @param {Row} row
 * @param {() => void} toggle
 */
function line(row, toggle) {
  const box = h("input", {
    type: "checkbox",
    "aria-label": row.path + (isGroup(row) ? ", all fields" : ""),
    "aria-disabled": row.refusal && "true",
  });
  const treatment = isGroup(row)
    ? null
    : select({ class: "small", "aria-label": `How ${row.path} passes` }, FIELD_OPTIONS);
  const twist = isGroup(row)
    ? button("", { class: "twist", tabindex: -1, "aria-label": `Fold ${row.label}` }, toggle)
    : h("span", "twist");
  const element = h(
    "div",
    { role: "treeitem", "aria-level": row.depth + 1, "aria-expanded": isGroup(row) && "true" },
    twist,
    h(
      "label",
      { title: row.refusal?.replaceAll("`", "") ?? row.path },
      box,
      h("code", "", row.label, row.kind === "list" && h("span", "quiet", "[ ]")),
      ...(row.refusal
        ? [tag("refused", "bad"), h("span", "example", sentence(row.refusal))]
        : [
            row.isPersonal && !isGroup(row) && tag("personal", "warn"),
            row.kind === "opaque" && tag("passes whole", "bad"),
            h("code", "example", row.example),
          ]),
    ),
    treatment,
  );
  element.style.setProperty("--depth", String(Math.min(row.depth, 12)));
  return { row, element, box, treatment };
}

/**
 * @param {Row[]} rows
 * @param {Map<string, string>} picks the option of each ticked path; modified in place
 * @param {() => void} changed
 */
export function fieldTree(rows, picks, changed) {
  const lines = rows.map((row, at) => line(row, () => fold(at)));
  const element = h(
    "div",
    { role: "tree", "aria-label": "Fields" },
    ...lines.map((line) => line.element),
  );

  /** @param {number} at */
  function under(at) {
    const depth = rows[at]?.depth ?? -1;
    let end = at + 1;
    while ((rows[end]?.depth ?? -1) > depth) end += 1;
    return rows.slice(at + 1, end);
  }

  /**
   * @param {number} at
   * @param {boolean} [shut] whether to collapse the row; if omitted, it is toggled
   */
  function fold(at, shut) {
    const group = lines[at]?.element;
    if (!group?.ariaExpanded) return;
    group.ariaExpanded = String(!(shut ?? group.ariaExpanded === "true"));
    let hiddenBelow = Infinity;
    for (const { row, element } of lines) {
      element.hidden = row.depth > hiddenBelow;
      if (!element.hidden) hiddenBelow = element.ariaExpanded === "false" ? row.depth : Infinity;
    }
    lines[at]?.box.focus();
  }

  /**
   * Ticks or unticks several rows. It skips objects and lists, which would be exposed whole.
   * @param {Row[]} some
   * @param {boolean} isOn
   */
  function tick(some, isOn) {
    for (const row of some.filter(isOffered)) {
      if (!isOn) picks.delete(row.path);
      else if (row.kind === "value" || some.length === 1)
        picks.set(row.path, picks.get(row.path) ?? usual(row));
    }
    show();
    changed();
  }

  function show() {
    lines.forEach(({ row, box, treatment }, at) => {
      if (treatment) {
        box.checked = isOffered(row) && picks.has(row.path);
        treatment.hidden = !box.checked;
        treatment.value = picks.get(row.path) ?? "plain";
        treatment.classList.toggle("chosen", treatment.value !== "plain");
        return;
      }
      const leaves = under(at).filter(isOffered);
      const hasAny = leaves.some((row) => picks.has(row.path));
      box.checked = hasAny && leaves.every((row) => picks.has(row.path) || row.kind === "opaque");
      box.indeterminate = hasAny && !box.checked;
    });
  }

  /** @param {number} stop */
  function moveTabStop(stop) {
    lines.forEach(({ box, treatment }, at) => {
      for (const control of [box, treatment]) if (control) control.tabIndex = at === stop ? 0 : -1;
    });
  }

  lines.forEach(({ row, element, box, treatment }, at) => {
    box.addEventListener("change", () => tick([row, ...under(at)], box.checked));
    element.addEventListener("focusin", () => moveTabStop(at));
    treatment?.addEventListener("change", () => {
      picks.set(row.path, treatment.value);
      show();
      changed();
    });
    box.addEventListener("keydown", (event) => {
      const visible = lines.filter((line) => !line.element.hidden).map((line) => line.box);
      const here = visible.indexOf(box);
      /** @type {Record<string, () => void>} */
      const keys = {
        ArrowDown: () => visible[here + 1]?.focus(),
        ArrowUp: () => visible[here - 1]?.focus(),
        Home: () => visible[0]?.focus(),
        End: () => visible.at(-1)?.focus(),
        ArrowLeft: () => fold(at, true),
        ArrowRight: () => fold(at, false),
      };
      if (event.altKey || !keys[event.key]) return;
      event.preventDefault();
      keys[event.key]?.();
    });
  });
  moveTabStop(0);
  show();
  return { element, tickAll: (/** @type {boolean} */ isOn) => tick(rows, isOn) };
}
