// Tables that sort, page and search.

const figures = (name, field, format) => ({ name, kind: "figure", key: (row) => row[field], cell: (row) => format(row[field]) });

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
    fill(body, page.map((row) => el("tr", {}, columns.map((each) => el(`td.${each.kind ?? ""}`, { "data-name": each.name }, each.cell(row))))));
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
