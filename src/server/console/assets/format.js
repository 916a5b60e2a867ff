// Formats numbers and times for display.

/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds >= 1000) return `${(milliseconds / 1000).toFixed(2)} s`;
  return `${milliseconds.toFixed(milliseconds >= 100 ? 0 : milliseconds >= 1 ? 1 : 2)} ms`;
}

/** @param {number} size */
export const bytes = (size) =>
  size < 10_000 ? `${count(size)} B` : `${(size / 1024).toFixed(1)} KiB`;

/**
 * Formats a time in the browser's time zone, with the date unless it is today.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? "" : `${date.toLocaleDateString("en-GB", { dateStyle: "medium" })}, `;
  return day + date.toLocaleTimeString("en-GB");
}

/** @param {import("./api.js").Caller} caller */
export const who = ({ tenant, user }) => `${tenant} / ${user}`;
