// A segment's panels that are not through time: the PSI ranking, distributions, and the reliability curve.

function driftPanels({ plan, detail }) {
  const places = detail.column.flatMap((name, place) => (isKnown(name) ? [place] : []));
  const features = places.slice(0, Math.min(plan.features, 5));
  let shown = distributionPanel(plan, detail, places[0]);
  const show = (place) => {
    const next = distributionPanel(plan, detail, place);
    shown.replaceWith(next);
    shown = next;
  };
  const longest = Math.max(2 * plan.psi_threshold, ...detail.psi);
  const entry = (place) => {
    const psi = detail.psi[place], isNoise = detail.is_noise[place], isAlert = psi >= plan.psi_threshold && !isNoise;
    const word = !isKnown(psi) ? "not measurable" : isAlert ? "alert" : psi < 0.1 ? "stable" : isNoise ? "noise" : "moved";
    const bar = el("i", { style: `width: ${(100 * psi) / longest}%; background: ${paint(isAlert ? "mark" : "hatch")}` });
    const name = el(features.includes(place) ? "span" : "span.muted", {}, detail.column[place]);
    return [place, [name, el(isAlert ? "b" : "span.muted", {}, isKnown(psi) ? `${psi.toFixed(2)} ${word}` : word), bar]];
  };
  const title = plan.features > 5 ? "Top five features by PSI" : "Features by PSI";
  const said = `${capital(shortPeriod(detail.latest, plan.unit))}, against baseline`;
  const ranking = places.length
    ? panel(title, said, choices("Column", places.map(entry), places[0], show, "ranking"))
    : panel(title, null, nothing("The log has no features, and too few rows a period to compare predictions."));
  return [ranking, shown];
}

/** The baseline and the recent rows, in the same bins and on the same axes. */
function distributionPanel(plan, detail, place) {
  if (place === undefined) return panel("Distribution", null, nothing("Too few rows a period for a distribution."));
  const name = detail.column[place], title = `Distribution of ${name}`;
  if (!detail.before[place]) return panel(title, null, nothing("Left off to keep the page small. whenfit monitor has its quantiles."));
  const [start, step, categories] = [detail.start[place], detail.step[place], detail.categories[place]], isNumber = isKnown(step);
  let bins = detail.before[place].map((before, at) => ({ before, now: detail.now[place][at], at }));
  const isUsed = (bin) => bin.before || bin.now;
  bins = isNumber ? bins.slice(bins.findIndex(isUsed), bins.findLastIndex(isUsed) + 1) : bins.filter(isUsed);
  if (!bins.length) return panel(title, null, nothing("It has no values."));
  bins = bins.map((bin, order) => {
    const [x, x2] = isNumber ? [start + bin.at * step, start + (bin.at + 1) * step] : [order - 0.4, order + 0.4];
    return { ...bin, x, x2, label: isNumber ? `${compact(x)} to ${compact(x2)}` : (categories[bin.at] ?? "other") };
  });
  const domain = isNumber ? [bins[0].x, bins.at(-1).x2] : [-0.5, bins.length - 0.5], current = bins.filter((bin) => isKnown(bin.now));
  const node = plot(title, [10, 8, 34, 40], (width, height) => {
    const ticks = isNumber ? { format: "compact", count: Math.round(width / 55) } : { ticks: bins.map((bin, at) => ({ at, label: bin.label })) };
    const inset = (0.25 * width * (bins[0].x2 - bins[0].x)) / (domain[1] - domain[0]), floor = { y2: height };
    return figure(
      { domain, ...ticks, axis: { title: name, titleLimit: width, ...(!isNumber && { labelLimit: width / bins.length - 2, labelOverlap: false }) } },
      upright([0, ...bins.flatMap((bin) => [bin.before, bin.now])], height, "percent"),
      [
        mark("rect", bins.filter((bin) => bin.before), { x: onX("x"), x2: onX("x2", -0.5), y: onY("before"), ...floor, fill: paint("hatch") }),
        mark("rect", current, { x: onX("x", inset), x2: onX("x2", -inset - 0.5), y: onY("now"), ...floor, fill: paint("accent") }),
      ],
    );
  });
  node.onpointermove = node.located((x, _, event) => {
    const bin = bins.find((each) => x < each.x2) ?? bins.at(-1);
    showTip(event, bin.label, [["Baseline", percent(bin.before)], ["Recent", percent(bin.now)]]);
  });
  const said = current.length ? `Shares, up to the last ${counted(Math.floor(plan.rhythm.lasting / 2), plan.unit)}` : "No recent values to compare";
  return panel(title, said, [node, legend([{ name: "Baseline (wide)", colour: "hatch" }, { name: "Recent (narrow)", colour: "accent" }])]);
}

function reliabilityPanel({ plan, detail }) {
  const title = "Calibration by score", [scores, rates] = detail.reliability;
  const points = scores.flatMap((x, bin) => (isKnown(x) ? [{ x, y: rates[bin] }] : []));
  if (!points.length) return panel(title, null, nothing("Too few matured outcomes, so this is unknown."));
  const node = plot(title, [10, 8, 34, 40], (_, height) => {
    const both = upright([0, ...scores, ...rates], height, "percent"), place = { x: onX("x"), y: onY("y") };
    return figure(
      { ...both, axis: { title: "Mean score" } },
      both,
      [
        mark("line", spanOf(both.values).map((at) => ({ x: at, y: at })), { ...place, stroke: paint("accent"), strokeDash: [3, 3], strokeWidth: 1.3 }),
        mark("line", points, { ...place, stroke: paint("ink"), strokeWidth: 1.6 }),
        mark("symbol", points, { ...place, size: 26, fill: paint("ink") }),
      ],
    );
  });
  const keys = [{ name: "Outcome rate", colour: "ink", shape: "line" }, { name: "Calibrated", colour: "accent", shape: "dash" }];
  return panel(title, `Up to the last ${counted(plan.rhythm.lasting, `matured ${plan.unit}`)}`, [node, legend(keys)]);
}
