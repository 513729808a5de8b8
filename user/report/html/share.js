// The range of a share, as user/profile/share.c has it. The page needs its own, since a search or a
// choice of processes makes sums that no report has. A test holds the two together.
import { COUNTED, ESTIMATED, formatAmount, formatPercent, formatShare } from "./units.js";

const LIKELY_ERRORS = 1.96;

export function objectsVariance(amount, objects, samples, variance) {
  const count = Math.max(samples, 1);
  if (!(variance > 0 && amount > 0)) return 0;
  return Math.max(variance * (objects / amount) ** 2, (objects * (objects - count)) / count);
}

function gammaQuantile(mean, variance, errors) {
  if (mean <= 0) return 0;
  const spread = Math.sqrt(Math.max(variance, 0)) / mean / 3;
  return mean * Math.max(1 - spread ** 2 + errors * spread, 0) ** 3;
}

function sumRange(value, variance, missed) {
  const high = gammaQuantile(value + missed, variance + missed ** 2, LIKELY_ERRORS);
  const low = gammaQuantile(value, variance, -LIKELY_ERRORS);
  const error = LIKELY_ERRORS * Math.sqrt(Math.max(variance, 0));
  return { value, low, high: Math.max(high, value + error) };
}

function leastShare(part, rest) {
  const [a, b] = [part.value - part.low, rest.high - rest.value];
  const oddsFor = part.low * (part.value + a);
  const against = part.value * rest.value + Math.sqrt(b * b * oddsFor + (a * rest.value) ** 2);
  if (b <= 0 && rest.value <= 0) return 1;
  return oddsFor > 0 ? oddsFor / (oddsFor + against) : 0;
}

// Both are tallies. What is only unattributed is shown as it is, and so is the whole.
function likelyShare(part, whole) {
  const value = part.value / whole.value;
  if (!part.sampled || part.isCounted) return { value, low: value, high: value };
  const own = sumRange(part.sampled, part.variance, whole.heaviest);
  const rest = sumRange(
    Math.max(whole.sampled - part.sampled, 0), whole.variance - part.variance, whole.heaviest);
  const slack = LIKELY_ERRORS * Math.sqrt(whole.variance * whole.unattributed / whole.value);
  const shortfall = (one, other) => Math.hypot(
    one.value - leastShare(one, other) * whole.sampled, slack * one.value / whole.sampled);
  const [low, high] = whole.variance > 0
    ? [Math.max(part.sampled - shortfall(own, rest), 0), part.sampled + shortfall(rest, own)]
    : [part.sampled, part.sampled];
  return {
    value,
    low: Math.min(low / whole.value, value),
    high: Math.max(Math.min((high + whole.unattributed) / whole.value, 1), value),
  };
}

function roundOutward(share, round) {
  const percent = share * 100;
  const step = 10 ** Math.min(Math.max(Math.floor(Math.log10(percent)), -2), 0);
  return Number((round(Number((percent / step).toFixed(9))) * step).toFixed(2));
}

// "53%", or where its error matters, "53% (22–84%)".
export function describeShare(part, whole) {
  const { value, low, high } = likelyShare(part, whole);
  if (!(Math.max(high - value, value - low) > Math.min(0.01, value / 2))) {
    return formatShare(value, whole.certainty);
  }
  const range = `${roundOutward(low, Math.floor)}–${roundOutward(high, Math.ceil)}%`;
  return `${formatPercent(value)} (${range})`;
}

// A part of a counted total is an estimate too, if samples share that total out.
export function describeAmount(part, whole) {
  const { low, high } = likelyShare(part, whole);
  const certainty = part.certainty === COUNTED && low < high ? ESTIMATED : part.certainty;
  return formatAmount(whole.metric.format, part.value, certainty);
}
