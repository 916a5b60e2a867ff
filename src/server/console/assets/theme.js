// Switches between the light and dark themes. The default follows the system.

import { select } from "./dom.js";

const KEY = "toolgate.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "system";
}

export function themePicker() {
  const picker = select({ class: "bare", "aria-label": "Theme" }, [
    ["system", "Auto theme"],
    ["light", "Light"],
    ["dark", "Dark"],
  ]);
  picker.value = document.documentElement.dataset.theme ?? "system";
  picker.addEventListener("change", () => {
    localStorage.setItem(KEY, picker.value);
    applyTheme();
  });
  return picker;
}
