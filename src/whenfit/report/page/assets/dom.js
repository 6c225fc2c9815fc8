// Elements, and the controls that every view shares. Text only ever enters as text nodes.

function el(kind, attributes = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

const byId = (id) => document.getElementById(id);
const badge = (kind) => el(`span.badge.${kind}`, {}, spaced(kind));
const segmentHash = (name) => `#segment=${encodeURIComponent(name)}`;
const segmentLink = (name, label = name) => el("a", { href: segmentHash(name), title: name }, label);
const paint = (name) => `var(--${name})`;

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function press(group, chosen) {
  for (const button of group.children) button.setAttribute("aria-pressed", button.value === String(chosen));
}

/** Buttons of which one is pressed. `options` are pairs of a value and its label. */
function choices(name, options, chosen, choose, kind = "choices") {
  const pick = (value) => () => {
    press(group, value);
    choose(value);
  };
  const buttons = options.map(([value, label]) => el("button", { value, onclick: pick(value) }, label));
  const group = el(`div.${kind}`, { role: "group", "aria-label": name }, buttons);
  press(group, chosen);
  return group;
}

/** Each key has a `name`, a `colour`, and a `shape`: box, line, dash, outline, hatch, or a `glyph`. */
function legend(keys) {
  const swatch = ({ shape = "box", colour, glyph }) =>
    el(`i.${glyph ? "glyph" : shape}`, { style: `--key: ${paint(colour)}` }, glyph);
  return el("div.legend", {}, keys.filter(Boolean).map((key) => el("span", {}, swatch(key), key.name)));
}

function showTip({ clientX: x, clientY: y }, heading, pairs) {
  const lines = pairs.map(([name, value]) => el("p", {}, el("span.muted", {}, name), value));
  const tip = fill(byId("tip"), el("b", {}, heading), lines);
  tip.hidden = false;
  tip.style.left = "0";
  const left = x + tip.offsetWidth + 24 > innerWidth ? x - tip.offsetWidth - 14 : x + 14;
  tip.style.left = `${Math.max(left, 4)}px`;
  tip.style.top = `${Math.min(y + 8, innerHeight - tip.offsetHeight - 4)}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

/**
 * A table that sorts and pages. A column has a `name`, a `kind`, a `cell` and the `key` that it sorts by.
 * `shown` is told of the rows in view.
 */
function pagedTable(columns, size, shown = () => {}) {
  let rows = [], first = 0, order = null, direction = 1;
  const body = el("tbody"), count = el("span.muted.small", { role: "status" });
  const turn = (by, label) => el("button", { onclick: () => render(first + by * size) }, label);
  const [back, next] = [turn(-1, "Previous"), turn(1, "Next")];
  const sortBy = (column) => () => {
    direction = order === column ? -direction : column.kind === "figure" ? -1 : 1;
    order = column;
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[columns.indexOf(column)].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    render(0);
  };
  const headings = columns.map((each) =>
    el(`th.${each.kind ?? ""}`, { scope: "col" }, each.key ? el("button", { onclick: sortBy(each) }, each.name) : each.name));
  const collator = new Intl.Collator("en", { numeric: true });

  function compare(one, other) {
    const [a, b] = [order.key(one), order.key(other)];
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  }

  function render(from) {
    first = from;
    const page = (order ? [...rows].sort(compare) : rows).slice(first, first + size);
    fill(body, page.map((row) => el("tr", {}, columns.map((each) => el(`td.${each.kind ?? ""}`, {}, each.cell(row))))));
    count.textContent = page.length ? `${whole(first + 1)} to ${whole(first + page.length)} of ${whole(rows.length)}` : "Nothing matches.";
    [back.disabled, next.disabled] = [first === 0, first + size >= rows.length];
    back.hidden = next.hidden = rows.length <= size;
    count.hidden = back.hidden && page.length > 0;
    shown(page, rows.length);
  }

  const table = el("table", {}, el("thead", {}, el("tr", {}, headings)), body);
  return {
    node: el("div", {}, el("div.scroll", {}, table), el("div.bar", {}, count, el("div.choices", {}, back, next))),
    show(matching) {
      rows = matching;
      render(0);
    },
  };
}

/** A search box. `search` is given a test of whether some texts hold every word that was typed. */
function searchBox(placeholder, search) {
  const oninput = (event) => {
    const wanted = event.target.value.toLowerCase().split(/\s+/);
    search((...texts) => wanted.every((word) => texts.some((text) => text?.toLowerCase().includes(word))));
  };
  return el("input", { type: "search", placeholder, "aria-label": placeholder, oninput });
}
