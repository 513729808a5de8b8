// Puts the page together, and again whenever other processes are selected.
import { CensusView } from "./census.js";
import { fill, html, warning } from "./dom.js";
import { loadEmbedded } from "./load.js";
import { Scope, groupBy, processLabel, programName } from "./scope.js";
import { Stacks } from "./stacks.js";
import { TraceView } from "./trace.js";
import { formatInstant, plural } from "./units.js";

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

// Of one of the digest's scopes.
function titleOf({ recording, scopes }, { program, members, which }) {
  if (!members.length) return "Nothing traced";
  const names = (program < 0 ? scopes.filter((scope, row) => scope.program === row) : [{ members }])
    .map((scope) => programName(recording.processes[scope.members[0]]));
  if (names.length > 3) return `${which} of ${plural(names.length, "program")}`;
  return which ? `${names.join(", ")} (${which})` : names.join(", ");
}

// An option's value is the number of its scope; the censuses come after those.
function processSelector(report, onchange) {
  const { recording, scopes, censuses } = report;
  const programs = groupBy(scopes.keys(), (row) => scopes[row].program);
  const traces = [...programs].map(([program, rows]) => {
    const options = rows.map((value) => html("option", { value },
      program < 0 ? `All ${scopes[value].which}` : titleOf(report, scopes[value])));
    const label = rows.length > 1 && programName(recording.processes[scopes[program].members[0]]);
    return label ? html("optgroup", { label }, options) : options;
  });
  const taken = censuses.map(({ process: row }, place) => {
    const process = recording.processes[row];
    const instant = instantOf(recording, process.census.time_ns);
    const label = [`Census of ${processLabel(process)}`, instant];
    return html("option", { value: scopes.length + place }, label.filter(Boolean).join(", "));
  });
  const hidden = scopes.length + censuses.length < 2;
  return html("select", { id: "process", "aria-label": "Process", hidden, onchange },
    traces, taken);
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

function runtimesOf(processes) {
  const runtimes = processes
    .flatMap((process) => process.runtimes)
    .map(({ name, version }) => (version ? `${name} ${version}` : name));
  return [...new Set(runtimes)].join(", ");
}

function buildPage({ recording, digest: { common, scopes, allocatorFrames }, packed }) {
  // A note is a row of `allNotes`, or else a sentence.
  for (const told of [...scopes, ...common.censuses]) {
    told.notes = told.notes.map((note) => common.allNotes[note] || note);
  }
  const report = { ...common, recording, scopes, stacks: new Stacks(recording, allocatorFrames) };
  report.titleOf = (scope) => titleOf(report, scope);
  const selector = processSelector(report, () => choose(selector.value));
  const heading = html("div", { id: "heading" });
  const main = html("main", { class: "column" });
  const footer = html("footer");
  let explorer = { metricName: report.askedMetric };
  let view;

  function show(title, details, keys) {
    document.title = `${title} · gctrace`;
    fill(heading, html("h1", {}, title), html("p", {}, details.filter(Boolean).join(" · ")));
    fill(main, view.elements);
    fill(footer, keys.map(([key, effect]) => html("span", {}, html("kbd", {}, key), ` ${effect}`)),
      html("span", { class: "spacer" }), `gctrace ${report.version}`);
    view.draw();
  }

  // Among all processes, a ranking is that of one program.
  function reveal(ranking, name) {
    const row = scopes.indexOf(ranking.of);
    if (row !== Number(selector.value)) choose(row);
    explorer.reveal(name, ranking);
  }

  function showTrace(told) {
    const scope = new Scope(report, told);
    view = new TraceView(scope, explorer.metricName, reveal);
    ({ explorer } = view);
    show(titleOf(report, told), [
      runtimesOf(scope.processes), `traced for ${told.duration}`,
      instantOf(recording, scope.startNs),
    ], TRACE_KEYS);
  }

  function showCensus(told) {
    const process = recording.processes[told.process];
    view = new CensusView(report, told);
    show(processLabel(process),
      [runtimesOf([process]), "census", instantOf(recording, process.census.time_ns)], CENSUS_KEYS);
  }

  function choose(row) {
    selector.value = row;
    if (row < scopes.length) showTrace(scopes[row]);
    else showCensus(report.censuses[row - scopes.length]);
  }

  const save = html("a", {
    id: "save",
    class: "button",
    href: URL.createObjectURL(packed),
    download: "gctrace.json.gz",
    title: "For gctrace report, which makes any other format of it",
  }, "Save recording");
  document.body.append(
    html("header", {}, heading, selector, save, themeButton()),
    main,
    footer,
    html("div", { id: "tooltip", hidden: true }));
  choose(0);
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
