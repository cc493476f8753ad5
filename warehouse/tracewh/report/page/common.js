"use strict";
// Text from a trace reaches the page only as text nodes, and a chart only through chartText.
const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const COLOURS = {
  compute: "#2f6fd0", communication: "#e8912d", copy: "#35a08a", idle: "#c9ced6", host: "#8a5cc2", latency: "#5d6878", unexplained: "#c8423b",
};
const IS_NARROW = matchMedia("(max-width: 640px)").matches;
const [WORSE, BETTER, NEUTRAL, GRID] = ["#c8423b", "#35a08a", "#5d6878", "#edf0f4"];
const TIME_UNITS = ["ns", "µs", "ms", "s"];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null && child !== false));
  return made;
}

const link = (text, href) => element("a", { href }, text);
const paragraph = (text, className = "") => element("p", { className }, text);

function unitFor(value, base = 1000, names = TIME_UNITS) {
  let power = 0;
  while (Math.abs(value) / base ** power >= 999.5 && power < names.length - 1) power += 1;
  return { size: base ** power, name: names[power] };
}

// Three digits, and halves round up: the rule of units.py.
function inUnit(value, unit) {
  const scaled = Math.abs(value) / unit.size;
  const decimals = unit.size === 1 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
  const digits = Math.round(Math.abs(value) / (unit.size / 10 ** decimals));
  const sign = value < 0 && digits ? "-" : "";
  return `${sign}${(digits / 10 ** decimals).toLocaleString("en-US", { minimumFractionDigits: decimals })} ${unit.name}`;
}

const known = (format) => (value, row) => (value === null || value === undefined ? "?" : format(value, row));
const number = known((value) => value.toLocaleString("en-US", { maximumFractionDigits: Math.abs(value) < 1 ? 4 : 2 }));
const duration = known((ns) => inUnit(ns, unitFor(ns)));
const byteUnit = (count) => unitFor(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const bytes = known((count) => inUnit(count, byteUnit(count)));
const percent = known((value) => `${value.toFixed(1)}%`);
const signed = (format) => known((value) => (value > 0 ? "+" : "") + format(value));
const ifAny = (format) => (value, row) => (value === null ? "" : format(value, row));
const plain = (value) => (value === null ? "" : String(value));
const labelText = (labels) => Object.entries(labels).map(([key, value]) => `${key}=${value}`).join(" ");
const quantity = known((value, { unit }) => ({ ns: duration, byte: bytes })[unit]?.(value) ?? `${number(value)} ${unit ?? ""}`);
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);

function shortName(name, width) {
  const text = name.length > width ? name.replace(/^void /, "").replace(/(\(anonymous namespace\)|\w+)::/g, "") : name;
  return text.length > width ? `${text.slice(0, width - 1)}…` : text;
}

// Plotly reads tags and entities in its labels.
const chartText = (text, width = 80) => shortName(String(text), width).replaceAll("&", "&amp;").replaceAll("<", "&lt;");

// In lines that fit the window.
function hoverText(...texts) {
  const lines = new RegExp(`.{1,${IS_NARROW ? 26 : 70}}(?= |$)|.{1,${IS_NARROW ? 26 : 70}}`, "g");
  return texts.filter(Boolean).flatMap((text) => shortName(String(text), 140).match(lines) ?? []).map((line) => chartText(line.trim())).join("<br>");
}

const warnings = (texts) => [...new Set(texts)].map((text) => paragraph(`Warning: ${text}`, "warning"));

function section(title, note, shortTitle = title) {
  const made = element("section", { id: `part-${main.children.length}` }, element("h2", {}, title));
  if (note) made.append(paragraph(note, "note"));
  main.append(made);
  document.querySelector("nav").append(element("a", { href: `#${made.id}` }, shortTitle));
  return made;
}

function showSql(parent, ...queries) {
  parent.append(element("details", {}, element("summary", {}, "SQL"), ...queries.map((sql) => element("pre", {}, sql))));
}

function tiles(pairs) {
  const made = pairs.map(([name, value]) => element("div", { className: "tile" }, name, element("b", {}, value)));
  main.append(element("div", { className: "tiles" }, ...made));
}

const BASE_AXIS = { gridcolor: GRID, zerolinecolor: "#c9ced6", automargin: true, exponentformat: "none" };
const FLOP_POWERS = Array.from({ length: 21 }, (_, power) => power);
const flopText = (power) => `${10 ** (power % 3)} ${["", "k", "M", "G", "T", "P", "E"][Math.floor(power / 3)]}FLOP/s`;
// Its values are TFLOP/s.
const flopAxis = () => ({ type: "log", tickvals: FLOP_POWERS.map((power) => 10 ** (power - 12)), ticktext: FLOP_POWERS.map(flopText) });

// The layout of lying bars at 0, 1, 2 and so on. Short names stand beside them. Long ones stand above, and leave the bars their width.
function namedBars(names, annotations = []) {
  const yaxis = { showgrid: false, zeroline: false, range: [names.length - 0.5, -0.5] };
  if (names.every((name) => name.length <= (IS_NARROW ? 8 : 40))) {
    const ticks = { tickvals: names.map((_, i) => i), ticktext: names.map((name) => `${chartText(name)} `) };
    return { barsHeight: 30 * names.length, barWidth: 0.8, yaxis: { ...yaxis, ...ticks }, annotations };
  }
  const letters = Math.floor((main.clientWidth - (IS_NARROW ? 60 : 110)) / 7.3); // of a monospace font, in the chart's width
  const lines = names.map((name) => name.match(new RegExp(`.{1,${letters}}(?= |$)|.{1,${letters}}`, "g")) ?? []);
  const rowHeight = 24 + 16 * largest(lines.map((own) => own.length));
  const above = lines.map((own, y) => ({
    name: "name", text: own.map((line) => chartText(line, letters)).join("<br>"), font: { family: "monospace" }, align: "left", showarrow: false,
    x: 0, xref: "paper", xanchor: "left", y, yanchor: "bottom", yshift: 7, bgcolor: "#fff", borderpad: 0,
  }));
  const range = [names.length - 1 + 12 / rowHeight, -1 + 12 / rowHeight];
  const rules = { tickvals: names.map((_, y) => y + 11 / rowHeight), showticklabels: false, showgrid: true, gridcolor: "#c9ced6" }; // between the rows
  return { barsHeight: rowHeight * names.length, barWidth: 14 / rowHeight, yaxis: { ...yaxis, ...rules, range }, annotations: [...annotations, ...above] };
}

function chart(parent, traces, { xaxis, yaxis, ...layout }) {
  const place = parent.appendChild(element("div", { className: "chart" }));
  const base = {
    height: 320,
    margin: { l: 10, r: 10, t: 34, b: 10 },
    font: { family: "system-ui, sans-serif", size: 12, color: NEUTRAL },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemdoubleclick: false, traceorder: "normal" },
    hoverlabel: { namelength: -1, align: "left" },
    xaxis: { ...BASE_AXIS, ...xaxis },
    yaxis: { ...BASE_AXIS, ...yaxis },
  };
  const buttons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  Plotly.newPlot(place, traces, { ...base, ...layout }, { displaylogo: false, displayModeBar: IS_NARROW ? false : "hover", responsive: true, modeBarButtons: buttons });
  return place;
}

// It can be clicked, or reached by Tab and pressed. A click that ends a selection of text does nothing.
function pressable(made, act) {
  made.tabIndex = 0;
  made.addEventListener("click", () => getSelection().isCollapsed || !made.contains(getSelection().anchorNode) ? act() : null);
  made.addEventListener("keydown", (event) => {
    if (event.target !== made || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    act();
  });
  return made;
}

// A filter also finds a row by the other words for its class.
const OTHER_WORDS = { matmul: "gemm matmul matrix products multiplications", communication: "collectives" };
const MATRIX_OPERATOR = /^aten::(mm|bmm|addmm|addbmm|baddbmm|matmul|linear|_addmm_activation|_(scaled|int|grouped|scaled_grouped)_mm)$/;
const otherWords = (row) => OTHER_WORDS[MATRIX_OPERATOR.test(row.name) ? "matmul" : (row.class ?? row.family ?? row.name)] ?? "";
const wrapped = Object.assign((text) => element("div", { className: "wrapped" }, text ?? ""), { isText: true });
const hasAll = (text, words) => words.every((word) => text.includes(word));
const briefName = (name) => (name.length > 70 ? shortName(name, name.length - 1) : name);

function nameCell(name, opens) {
  const made = element("td", { className: "name", title: name }, briefName(name));
  const toggle = () => (made.textContent = made.classList.toggle("open") ? name : briefName(name));
  return opens && name.length > 24 ? pressable(made, toggle) : made;
}

// A column is [key, heading, format]; one without a format holds a long name. At most `most` rows are drawn at first.
function table(parent, part, allColumns, onChoose, most = Infinity) {
  const columns = allColumns.filter(([key]) => part.rows.some((row) => row[key] !== null));
  const rows = [...part.rows];
  const [body, note] = [element("tbody", {}), element("p", { className: "note", ariaLive: "polite" })];
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: () => fill() });
  const isText = (format) => !format || format === plain || format === labelText || format.isText;
  const cell = (row, [key, , format]) => (format ? element("td", { className: isText(format) ? "" : "number" }, format(row[key], row)) : nameCell(row[key] ?? "(none)", !onChoose));

  let chosen = null;

  function line(row) {
    const made = element("tr", { className: onChoose ? "link" : "", ariaCurrent: row === chosen ? "true" : null }, ...columns.map((column) => cell(row, column)));
    function choose() {
      chosen = row;
      for (const other of body.children) other.ariaCurrent = other === made ? "true" : null;
      onChoose(row);
    }
    return onChoose ? pressable(made, choose) : made;
  }

  function textOf(row) {
    const shown = columns.map(([key, , format]) => (format ? format(row[key], row) : briefName(row[key] ?? "")));
    return [...shown.map((value) => value.textContent ?? value), ...Object.values(row).filter((value) => typeof value === "string"), otherWords(row)].join(" ").toLowerCase();
  }

  function fill() {
    const words = filter.value.toLowerCase().replaceAll("…", " ").split(/\s+/).filter(Boolean);
    const matching = words.length ? rows.filter((row) => hasAll(textOf(row), words)) : rows;
    body.replaceChildren(...matching.slice(0, most).map(line));
    const more = matching.length > most && element("button", { onclick: () => ((most = Infinity), fill()) }, `Show all ${number(matching.length)}`);
    const cut = part.count > rows.length ? ` The page holds the first ${number(rows.length)} of ${number(part.count)} rows.` : "";
    note.replaceChildren(more || "", (matching.length ? "" : "Nothing matches.") + cut);
  }

  function sortBy(heading, key, format) {
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isText(format);
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = ascending ? "ascending" : "descending";
    const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0) * (ascending ? 1 : -1);
    rows.sort((a, b) => (a[key] === null) - (b[key] === null) || order(a[key], b[key]));
    fill();
  }

  const headings = columns.map(([key, title, format]) => {
    const made = element("th", { className: isText(format) ? "" : "number", scope: "col" }, title);
    return pressable(made, () => sortBy(made, key, format));
  });
  fill();
  if (rows.length > 8) parent.append(filter);
  parent.append(element("div", { className: "scroll" }, element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body)), note);
}

function tableSection(title, note, part, columns) {
  if (!part.rows.length) return;
  const made = section(title, note);
  table(made, part, columns);
  showSql(made, part.sql);
}

// As labelText, but it wraps, so that no label is cut off.
const labelList = Object.assign((labels) => element("span", { className: "labels" },
  ...Object.entries(labels).flatMap(([key, value]) => [element("span", {}, `${key}=${value}`), " "])), { isText: true });
const calls = (value, row) => (row.kind === "time" ? "" : number(value ?? 0));
const CHANGES_OF_TIME = ["slower", "faster", "more", "less"];
const how = Object.assign((change, row) => change + (row.is_hidden ? ", hidden" : row.is_noise && CHANGES_OF_TIME.includes(change) ? ", within noise" : ""), { isText: true });
const CAUSE_COLUMNS = [
  ["name", "Name"], ["change_ns", "Change", signed(duration)], ["change", "How", how],
  ["before_ns", "Before", duration], ["after_ns", "After", duration],
  ["before_calls", "Calls before", calls], ["after_calls", "Calls after", calls], ["renamed_from", "Was named"],
];

document.getElementById("links").append(...(data.links ?? []).map(([text, href]) => link(text, href)));
