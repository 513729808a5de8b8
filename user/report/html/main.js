// Puts the page together, and again whenever other processes are selected.
import { fill, html, warning } from "./dom.js";
import { Explorer } from "./explorer.js";
import { loadEmbedded } from "./load.js";
import { pauseCard } from "./pauses.js";
import { Scope, groupBy, processLabel, programName, styleKinds } from "./scope.js";
import { Stacks } from "./stacks.js";
import { Timeline } from "./timeline.js";
import { formatDuration, formatInstant, plural, sumOf } from "./units.js";
import { verdict } from "./verdict.js";

const KEYS = [
  ["/", "search"],
  ["← ↑ ↓ →", "move in the flame graph or the timeline"],
  ["Enter", "zoom in"],
  ["Esc", "zoom out"],
  ["C", "callers"],
  ["T", "top down"],
  ["+ −", "zoom the timeline"],
];

function processSelector(processes, choose) {
  const choices = [];
  const option = (label, chosen) => html("option", { value: choices.push(chosen) - 1 }, label);
  const count = (some) => plural(sumOf(some, (each) => each.instances), "process", "processes");
  const all = option(`All ${count(processes)}`, processes);
  const programs = [...groupBy(processes, programName)].map(([name, same]) => {
    const each = same.map((process) => option(processLabel(process), [process]));
    if (same.length === 1) return each;
    return html("optgroup", { label: name }, option(`${name} (all ${count(same)})`, same), each);
  });
  const onchange = (event) => choose(choices[event.target.value]);
  return html("select", { id: "process", "aria-label": "Process", onchange }, all, programs);
}

function themeButton() {
  const { dataset } = document.documentElement;
  const button = html("button", { id: "theme", onclick: () => set(dataset.theme !== "dark") });
  const preference = matchMedia("(prefers-color-scheme: dark)");

  function set(dark) {
    dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light" : "Dark";
  }

  preference.addEventListener("change", () => set(preference.matches));
  set(preference.matches);
  return button;
}

function titleOf({ processes, programs, instances }) {
  if (!processes.length) return "Nothing traced";
  if (processes.length === 1) return processLabel(processes[0]);
  const count = plural(instances, "process", "processes");
  return programs.length > 3
    ? `${count} of ${plural(programs.length, "program")}`
    : `${programs.join(", ")} (${count})`;
}

function subtitleOf(scope) {
  const { unix } = scope.recording.start;
  const runtimes = scope.processes
    .flatMap((process) => process.runtimes)
    .map(({ name, version }) => (version ? `${name} ${version}` : name));
  return [
    [...new Set(runtimes)].join(", "),
    `traced for ${formatDuration(scope.wallNs)}`,
    unix && formatInstant(unix, scope.startNs || 0).replace(/\.\d+/, ""),
  ].filter(Boolean).join(" · ");
}

function buildPage({ recording, words, packed }) {
  const { processes } = recording;
  const report = {
    recording, words, stacks: new Stacks(recording), kindStyles: styleKinds(processes),
  };
  const heading = html("div", { id: "heading" });
  const main = html("main", { class: "column" });
  let explorer = { metricName: words.metric };
  let timeline;

  function show(chosen) {
    const scope = new Scope(report, chosen);
    document.title = `${titleOf(scope)} · gctrace`;
    explorer = new Explorer(scope, explorer.metricName);
    timeline = new Timeline(scope);
    fill(heading, html("h1", {}, titleOf(scope)), html("p", {}, subtitleOf(scope)));
    fill(main, verdict(scope, (name, metricName) => explorer.reveal(name, metricName)),
      explorer.card, timeline.element, scope.kinds.size && pauseCard(scope), explorer.tables);
    timeline.draw();
  }

  const save = html("a", {
    id: "save",
    class: "button",
    href: URL.createObjectURL(packed),
    download: "gctrace.json.gz",
    title: "For gctrace report, which makes any other format of it",
  }, "Save recording");
  const selector = processes.length > 1 && processSelector(processes, show);
  const keys = KEYS.map(([key, effect]) => html("span", {}, html("kbd", {}, key), ` ${effect}`));
  document.body.append(
    html("header", {}, heading, selector, save, themeButton()),
    main,
    html("footer", {}, keys, html("span", { class: "spacer" }), `gctrace ${words.version}`),
    html("div", { id: "tooltip", hidden: true }));
  show(processes);
  window.addEventListener("resize", () => timeline.draw());
  window.addEventListener("keydown", (event) => {
    if (event.key !== "/" || !explorer.query || event.target === explorer.query) return;
    event.preventDefault();
    explorer.query.focus();
  });
  document.getElementById("fallback").remove();
}

loadEmbedded().then(buildPage).catch((error) => {
  const cure = "The file may be damaged, or the browser too old. This is the report's summary.";
  document.querySelector("#fallback p")
    .replaceWith(warning(`Cannot show the report: ${error}. ${cure}`));
  throw error;
});
