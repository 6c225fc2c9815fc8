// The table of segments, whose search, filter and order the map follows.

const ROWS_A_PAGE = 24;
const FUNDING = { funded: "Refit now", deferred: "Deferred", blocked: "Blocked", not_needed: "Not needed" };

/** What the plan says of a segment's model, if other segments share it. */
const sharedStep = (plan, row) => plan.shared.find(([model]) => model === row.model)?.[1];

/** Returns a function that sets the filter. */
function showFleet(plan) {
  const days = (many) => (isKnown(many) ? `${whole(many)} d` : "–");
  const table = pagedTable(
    [
      { name: "Segment", kind: "name", key: (row) => row.segment, cell: (row) => segmentLink(row.segment) },
      { name: "Verdict", key: (row) => row.rank, cell: (row) => [badge(row.verdict), row.provisional && " provisional"] },
      { name: "Why", kind: "words", key: (row) => row.cause, cell: (row) => row.reason },
      { name: "Since", kind: "extra", key: (row) => row.since, cell: (row) => (row.since ? dateOf(row.since) : "–") },
      {
        name: "Refit", key: (row) => Object.keys(FUNDING).indexOf(row.funding),
        cell: (row) => sharedStep(plan, row) && row.funding !== "blocked"
          ? el("span.muted", { title: sharedStep(plan, row) }, `With ${row.model}`)
          : el(row.refit_now ? "b" : "span.muted", { title: row.funding_reason }, FUNDING[row.funding]),
      },
      figures(`Gain each ${plan.unit}`, "expected_gain", number),
      figures("Correction saves", "correction_saving", (share) => (share ? percent(share) : "–")),
      figures("Model age", "age_days", days),
      figures("Blind for", "blind_days", days),
    ],
    ROWS_A_PAGE,
    fleetMap(plan, byId("map")),
  );
  const tests = new Map([
    ["all", () => true],
    ...[...Object.keys(plan.advice), "hold"].map((verdict) => [verdict, (row) => row.verdict === verdict]),
    ["funded", (row) => row.refit_now],
    ["drift_alert", (row) => row.alert],
  ]);
  let filter = "all", matches = () => true;
  const update = () =>
    table.show(plan.rows.filter((row) => tests.get(filter)(row) && matches(row.segment, row.verdict, spaced(row.cause), row.reason)));
  const setFilter = (name) => {
    filter = tests.has(name) ? name : "all";
    press(filters, filter);
    update();
  };
  const options = [...tests].flatMap(([name, test]) => {
    const many = plan.rows.filter(test).length;
    return many ? [[name, `${capital(spaced(name))} ${whole(many)}`]] : [];
  });
  const filters = choices("Filter", options, filter, setFilter);
  const search = searchBox("Search names and reasons", (test) => {
    matches = test;
    update();
  });
  const cut = plan.rows.length < plan.segments &&
    `The page lists the ${whole(plan.rows.length)} most pressing of ${whole(plan.segments)} segments. Its totals cover all, and so does whenfit plan --json.`;
  fill(byId("fleet"), el("div.bar", {}, el("h2", {}, "Segments"), filters, search), cut && el("p.small.muted", {}, cut), table.node);
  update();
  return setFilter;
}
