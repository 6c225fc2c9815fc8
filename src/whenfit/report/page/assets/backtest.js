// A backtest: loss against spend for each policy, and what each one did.

const LOSSES = { absolute: "Mean absolute error", log: "Log loss" };

/** Moves labels down until none covers another that is near it. */
function spreadLabels(labels) {
  labels.sort((a, b) => a.top - b.top).forEach((label, place) => {
    for (const other of labels.slice(0, place)) {
      if (Math.abs(other.left - label.left) < 110) label.top = Math.max(label.top, other.top + 12);
    }
  });
  return labels;
}

function lossCurve(backtest) {
  const point = ({ name, loss, spent }) => ({ name, y: loss, x: spent / Math.max(backtest.periods - 1, 1) });
  const curves = [["timer", "ink"], ["whenfit", "accent"]].map(([name, colour]) => ({
    name, colour, shape: name === "timer" ? "dash" : "line", points: backtest.curve.filter((each) => each.name === name).map(point).sort((a, b) => a.x - b.x),
  }));
  const others = backtest.policies.slice(2).filter((each) => isKnown(each.loss)).map(point), all = [...others, ...curves.flatMap((curve) => curve.points)];
  const title = `${LOSSES[backtest.metric]} against budget`, place = { x: onX("x"), y: onY("y") };
  const node = plot(title, [12, 96, 40, 48], (width, height) => {
    const [most, [low, high]] = [spanOf([0, ...all.map((each) => each.x)])[1], spanOf(all.map((each) => each.y))], margin = (high - low) / 12;
    const named = [...others, ...curves.map((curve) => curve.points.at(-1))].map((each) => ({
      ...each, left: width * Math.sqrt(each.x / most) + 8, top: (height * (high + margin - each.y)) / (high - low + 2 * margin) + 3,
    }));
    return figure(
      { domain: [0, most], format: "compact", count: 8, scale: { type: "sqrt" }, axis: { title: `Spent each ${backtest.period} (square-root scale)` } },
      { ...upright([], height), domain: [low - margin, high + margin] },
      [
        mark("symbol", others, { ...place, size: 40, shape: "diamond", fill: paint("quiet") }),
        curves.map(({ points, colour, shape }) => [
          mark("line", points, { ...place, stroke: paint(colour), strokeWidth: 2, strokeDash: shape === "dash" ? [4, 3] : null }),
          mark("symbol", points, { ...place, size: 50, fill: paint(colour) }),
        ]),
        mark("text", spreadLabels(named), { x: own("left"), y: own("top"), text: own("name"), limit: 90, fontSize: 11 }),
      ],
    );
  });
  return panel(title, "Lower and further left is better", [node, legend([...curves, others.length && { name: "Other policies", glyph: "◆", colour: "quiet" }])], { kind: "tall" });
}

function policyTable(backtest) {
  const figures = (name, field, format) => ({ name, kind: "figure", key: (row) => row[field], cell: (row) => format(row[field]) });
  const range = (row) => (isKnown(row.saving_low) ? `${percent(row.saving_low)} to ${percent(row.saving_high)}` : "–");
  const table = pagedTable([
    { name: "Policy", kind: "name", key: (row) => row.name, cell: (row) => row.name },
    figures("Loss", "loss", number),
    figures("Saving", "saving", percent),
    { name: "95% interval", kind: "figure", cell: (row) => (row.name === "timer" ? "–" : range(row)) },
    figures("Refits", "refits", whole),
    figures("Rejected", "rejected", whole),
    figures("Corrections", "corrections", whole),
  ], 20);
  table.show(backtest.policies.toSorted((a, b) => a.loss - b.loss));
  const scope = `${counted(backtest.segments, "model")}, ${counted(backtest.periods, backtest.period)} from ${dateOf(backtest.start)}`;
  return panel(`At a budget of ${number(backtest.budget)} each ${backtest.period}`, `${scope}. Savings are over the timer.`, table.node);
}

function backtestCards(backtest) {
  const names = Object.keys(backtest.replays), done = el("div.drawn");
  const chooser = el("select", { "aria-label": "Policy", onchange: () => {
    show();
    chooser.focus();
  } }, names.map((name) => el("option", { value: name }, name)));
  const show = () => fill(done, eventCards(backtest.replays[chooser.value], chooser));
  show();
  return [el("div.pair", {}, lossCurve(backtest), policyTable(backtest)), done];
}
