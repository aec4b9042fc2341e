// Values as people read them.

const formats = new Map();
const power = (value) => Math.floor(Math.log10(value));

/** Four, and more to keep a whole part or to tell apart values that lie within `spread`. */
export function digitsFor(value, spread) {
  const size = Math.abs(value) || 1;
  const whole = size < 1e15 ? power(size) + 1 : 0;
  const telling = spread > 0 ? power(size) - power(spread) + 2 : 0;
  return Math.min(15, Math.max(4, whole, telling));
}

export function number(value, spread = 0) {
  if (value == null) return "–";
  const size = Math.abs(value) || 1;
  const notation = size >= 1e15 || size < 1e-4 ? "scientific" : "standard";
  const maximumSignificantDigits = digitsFor(value, spread);
  // Making a format takes far longer than using one, and a chart asks thousands of times.
  const kind = notation + maximumSignificantDigits;
  if (!formats.has(kind)) {
    const options = { notation, maximumSignificantDigits, useGrouping: "min2" };
    formats.set(kind, new Intl.NumberFormat("en", options));
  }
  return formats
    .get(kind)
    .format(Number(value) + 0)
    .replace("E", "e")
    .replaceAll("-", "−");
}

export const range = (low, high) => `${number(low, high - low)} to ${number(high, high - low)}`;

export const percent = (share, decimals = 1) => `${(100 * share).toFixed(decimals)}%`;

/** A relative change, with its sign. */
export const change = (share) => (share <= -0.0005 ? "−" : "+") + percent(Math.abs(share));

/** θ and the like, with no trailing zeros. */
export const exactPercent = (share) => `${number(100 * share)}%`;

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const capitalised = (words) => words.charAt(0).toUpperCase() + words.slice(1);

export function listed(names, most = 6) {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${number(names.length - most)} more` : shown;
}

/** Cut in the middle, since long names often differ only at the end. */
export function shortened(name, most) {
  const letters = [...String(name)];
  if (letters.length <= most) return letters.join("");
  const tail = Math.floor(most / 3);
  return `${letters.slice(0, most - tail - 1).join("")}…${letters.slice(-tail).join("")}`;
}

export function bytes(count) {
  const power = Math.min(3, Math.floor(Math.log10(count || 1) / 3));
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function duration(from, to) {
  const seconds = (new Date(to) - new Date(from)) / 1000;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

/** Unix seconds as the API takes a date. */
export const isoTime = (seconds) =>
  new Date(Math.round(seconds) * 1000).toISOString().replace(/(T00:00:00)?\.000Z$/, "");
