// Puts the page together, and again whenever other processes are selected.
import { CensusView } from "./census.js";
import { fill, html, warning } from "./dom.js";
import { loadEmbedded } from "./load.js";
import { Scope, groupBy, isTraced, processLabel, programName, styleKinds } from "./scope.js";
import { Stacks } from "./stacks.js";
import { TraceView } from "./trace.js";
import { formatDuration, formatInstant, plural, sumOf } from "./units.js";

const TRACE_KEYS = [
  ["/", "search"],
  ["← ↑ ↓ →", "move in the flame graph or the timeline"],
  ["Enter", "zoom in"],
  ["Esc", "zoom out"],
  ["C", "callers"],
  ["T", "top down"],
  ["+ −", "zoom the timeline"],
];
const CENSUS_KEYS = [
  ["/", "search"],
  ["← ↑ ↓ →", "move in the map or the chart"],
  ["Esc", "show all types in the map"],
];

function instantOf({ start: { unix } }, offsetNs) {
  return unix && formatInstant(unix, offsetNs || 0).replace(/\.\d+/, "");
}

// Traces can be added up, and censuses cannot.
function processSelector(recording, showTrace, showCensus) {
  const traced = recording.processes.filter(isTraced);
  const actions = [];
  const option = (label, action) => html("option", { value: actions.push(action) - 1 }, label);
  const trace = (label, chosen) => option(label, () => showTrace(chosen));
  const count = (some) => plural(sumOf(some, (each) => each.instances), "process", "processes");
  const all = traced.length > 1 && trace(`All ${count(traced)}`, traced);
  const programs = [...groupBy(traced, programName)].map(([name, same]) => {
    const each = same.map((process) => trace(processLabel(process), [process]));
    if (same.length === 1) return each;
    return html("optgroup", { label: name }, trace(`${name} (all ${count(same)})`, same), each);
  });
  const censuses = recording.processes.filter((process) => process.census).map((process) => {
    const instant = instantOf(recording, process.census.time_ns);
    const label = [`Census of ${processLabel(process)}`, instant];
    return option(label.filter(Boolean).join(", "), () => showCensus(process));
  });
  const onchange = (event) => actions[event.target.value]();
  return actions.length > 1 &&
    html("select", { id: "process", "aria-label": "Process", onchange }, all, programs, censuses);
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

function runtimesOf(processes) {
  const runtimes = processes
    .flatMap((process) => process.runtimes)
    .map(({ name, version }) => (version ? `${name} ${version}` : name));
  return [...new Set(runtimes)].join(", ");
}

function buildPage({ recording, words, packed }) {
  const { processes } = recording;
  const report = {
    recording, words, stacks: new Stacks(recording), kindStyles: styleKinds(processes),
  };
  const heading = html("div", { id: "heading" });
  const main = html("main", { class: "column" });
  const footer = html("footer");
  let explorer = { metricName: words.metric };
  let view;

  function show(title, details, keys) {
    document.title = `${title} · gctrace`;
    fill(heading, html("h1", {}, title), html("p", {}, details.filter(Boolean).join(" · ")));
    fill(main, view.elements);
    fill(footer, keys.map(([key, effect]) => html("span", {}, html("kbd", {}, key), ` ${effect}`)),
      html("span", { class: "spacer" }), `gctrace ${words.version}`);
    view.draw();
  }

  function showTrace(chosen) {
    const scope = new Scope(report, chosen);
    view = new TraceView(scope, explorer.metricName);
    ({ explorer } = view);
    show(titleOf(scope), [
      runtimesOf(chosen), `traced for ${formatDuration(scope.wallNs)}`,
      instantOf(recording, scope.startNs),
    ], TRACE_KEYS);
  }

  function showCensus(process) {
    view = new CensusView(report, process);
    show(processLabel(process),
      [runtimesOf([process]), "census", instantOf(recording, process.census.time_ns)], CENSUS_KEYS);
  }

  const save = html("a", {
    id: "save",
    class: "button",
    href: URL.createObjectURL(packed),
    download: "gctrace.json.gz",
    title: "For gctrace report, which makes any other format of it",
  }, "Save recording");
  const selector = processSelector(recording, showTrace, showCensus);
  document.body.append(
    html("header", {}, heading, selector, save, themeButton()),
    main,
    footer,
    html("div", { id: "tooltip", hidden: true }));
  if (processes.length && !processes.some(isTraced)) showCensus(processes[0]);
  else showTrace(processes.filter(isTraced));
  window.addEventListener("resize", () => view.draw());
  window.addEventListener("keydown", (event) => {
    if (event.key !== "/" || !view.query || event.target === view.query) return;
    event.preventDefault();
    view.query.focus();
  });
  document.getElementById("fallback").remove();
}

loadEmbedded().then(buildPage).catch((error) => {
  const cure = "The file may be damaged, or the browser too old. This is the report's summary.";
  document.querySelector("#fallback p")
    .replaceWith(warning(`Cannot show the report: ${error}. ${cure}`));
  throw error;
});
