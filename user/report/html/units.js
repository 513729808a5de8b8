// Figures in words, as user/util/units.c spells them. What is not known is null, and says so.

// As enum certainty numbers them.
export const COUNTED = 0;
export const ESTIMATED = 1;
const SHARES_ONLY = 2;

const UNKNOWN = "unknown";

export function isKnown(value) {
  return Number.isFinite(value);
}

// A sum with an unknown part is unknown.
export function sumOf(items, valueOf) {
  let sum = 0;
  for (const item of items) {
    const value = valueOf(item);
    if (!isKnown(value)) return null;
    sum += value;
  }
  return sum;
}

// Null if none is known.
export function maxOf(items, valueOf) {
  const known = items.map(valueOf).filter(isKnown);
  return known.length ? known.reduce((a, b) => Math.max(a, b)) : null;
}

function toDigits(value, digits) {
  return Number(value.toPrecision(digits));
}

export function formatDuration(ns) {
  if (!isKnown(ns)) return UNKNOWN;
  if (ns < 0) return `−${formatDuration(-ns)}`;
  const split = (count, large, small) =>
    `${Math.floor(count / 60)} ${large}${count % 60 ? ` ${count % 60} ${small}` : ""}`;
  if (Math.round(ns / 60e9) >= 60) return split(Math.round(ns / 60e9), "h", "min");
  if (Math.round(ns / 1e9) >= 120) return split(Math.round(ns / 1e9), "min", "s");
  let unit = 0;
  for (ns = Math.round(ns); ns >= 999.5; unit++) ns /= 1000;
  return `${toDigits(ns, 3)} ${["ns", "µs", "ms", "s"][unit]}`;
}

export function formatSize(bytes, digits = 3) {
  if (!isKnown(bytes)) return UNKNOWN;
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (bytes = Math.round(bytes); bytes >= 1023.5 && unit + 1 < units.length; unit++) bytes /= 1024;
  return `${toDigits(bytes, digits === 3 && bytes >= 1000 ? 4 : digits)} ${units[unit]}`;
}

export function formatCount(count, digits = 3) {
  if (!isKnown(count)) return UNKNOWN;
  const whole = Math.round(digits < 3 ? toDigits(count, digits) : count);
  return String(whole).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function formatPercent(share) {
  if (!isKnown(share)) return UNKNOWN;
  const percent = share * 100;
  if (percent > 0 && percent < 0.005) return "<0.01%";
  return `${Number(percent.toFixed(percent < 0.095 ? 2 : 1))}%`;
}

// An estimate is marked, and keeps only the digits that mean something.
export function formatAmount(format, value, certainty) {
  if (certainty === SHARES_ONLY || !isKnown(value)) return UNKNOWN;
  return certainty === ESTIMATED ? `≈ ${format(value, 2)}` : format(value);
}

export function plural(count, one, many = `${one}s`) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

// In UTC: a report is read in other places than where it was made.
export function formatInstant(unix, offsetNs) {
  const date = new Date(unix[0] * 1e3 + (unix[1] + offsetNs) / 1e6);
  if (!isKnown(date.getTime())) return UNKNOWN;
  return date.toISOString().replace("T", " ").replace("Z", " UTC");
}
