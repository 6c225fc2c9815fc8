// One chart through time: lines, a band or bars, over shaded spans, with a cursor for the pointer and the arrow keys.

const SPAN_FILLS = { unmatured: "url(#hatch)", excluded: paint("usual"), miss: paint("warn-wash"), broken: paint("alarm-wash") };
const WILD = 40;

/** The values that set the axis. One wild figure must not flatten the rest, so it is drawn at the edge. */
function tame(values) {
  const sorted = values.toSorted((a, b) => a - b), tail = Math.ceil(values.length / 50) * (values.length > 20);
  const [low, high] = [sorted[tail], sorted.at(-1 - tail)], reach = WILD * (high - low);
  return reach ? values.filter((value) => value >= low - reach && value <= high + reach) : values;
}

function lineMarks({ values, colour, dash }, isDense) {
  const points = values.map((y, x) => ({ x, y, known: isKnown(y) }));
  const isAlone = ({ x }) => !isKnown(values[x - 1]) && !isKnown(values[x + 1]);
  const place = { x: onX("x"), y: onY("y") };
  return [
    mark("line", points, { ...place, defined: own("known"), stroke: paint(colour), strokeWidth: isDense ? 0.9 : 1.6, strokeDash: dash ? [4, 2] : null, strokeJoin: "round" }),
    mark("symbol", points.filter((point) => point.known && isAlone(point)), { ...place, size: 16, fill: paint(colour) }),
  ];
}

function spanMarks(spans, width, height, periods, isLabelled) {
  const pixels = width / periods, edges = spans.map((span) => ({ ...span, x: span.from - 0.5, x2: span.to + 0.5 }));
  const place = { x: onX("x"), x2: onX("x2") };
  const shaded = edges.filter((span) => span.kind in SPAN_FILLS).map((span) => ({ ...span, fill: SPAN_FILLS[span.kind] }));
  const unmatured = edges.filter((span) => span.kind === "unmatured");
  const declared = edges.filter((span) => !(span.kind in SPAN_FILLS)).map((span, row) => {
    const isLate = span.x * pixels > 0.6 * width;
    return { ...span, y: 2 + 14 * (row % 3), at: isLate ? span.x2 : span.x, align: isLate ? "right" : "left" };
  });
  return [
    mark("rect", shaded, { ...place, y: 0, y2: height, fill: own("fill"), opacity: 0.6 }),
    mark("text", unmatured, { x: onX("x2"), y: -4, align: "right", text: own("label") }),
    isLabelled && [
      mark("rule", declared, { ...place, y: own("y"), stroke: paint("deep"), strokeWidth: 2 }),
      mark("text", declared, { x: onX("at"), y: { field: "y", offset: 11 }, align: own("align"), text: own("label"), fill: paint("deep"), limit: 0.4 * width }),
    ],
  ];
}

/**
 * A legend and a plot. `lines` and `bars` have a `name` and `values`; `band` has `lower` and `upper`. `spans` run
 * `from` one period `to` another, `refits` are periods, and `include` holds values that the axis must reach.
 */
function timeChart({ title, labels, unit, lines = [], bars, band, spans = [], refits = [], include = [], format = number, isLabelled }) {
  lines = lines.filter((line) => line?.values.some(isKnown));
  const measured = [...lines.flatMap((line) => line.values), ...(bars?.values ?? []), ...(band?.lower ?? []), ...(band?.upper ?? [])].filter(isKnown);
  const kept = format === percent ? measured : tame(measured);
  const columns = (bars?.values ?? []).flatMap((y, x) => (isKnown(y) ? [{ x, y, fill: paint(bars.colourAt?.(x) ?? "quiet") }] : []));
  const node = plot(title, [14, 4, 19, 40], (width, height) => {
    const y = upright([...kept, ...include, ...(bars ? [0] : [])], height, format === percent ? "percent" : "compact");
    const half = Math.min(Math.max((0.38 * width) / labels.length, 0.5), 14), fullHeight = { y: 0, y2: height };
    const ranges = band?.lower.map((y, x) => ({ x, y, y2: band.upper[x], known: isKnown(y) }));
    const changes = refits.map((x) => ({ x: x - 0.5 }));
    return figure(
      overPeriods(labels, width),
      { ...y, scale: { clamp: true } },
      [
        spanMarks(spans, width, height, labels.length, isLabelled),
        changes.length < width / 12 && mark("rule", changes, { x: onX("x"), ...fullHeight, stroke: paint("accent"), opacity: 0.35 }),
        mark("symbol", changes, { x: onX("x"), y: height - 2, shape: "triangle-up", size: 44, fill: paint("accent") }),
        band && mark("area", ranges, { x: onX("x"), y: onY("y"), y2: onY("y2"), defined: own("known"), fill: paint("wash") }),
        mark("rect", columns, { x: onX("x", -half), x2: onX("x", half), y: onY("y"), y2: { scale: "y", value: 0 }, fill: own("fill") }),
        lines.map((line) => lineMarks(line, labels.length > width / 2.5)),
        mark("rule", [{}], { x: { scale: "x", signal: "cursor" }, ...fullHeight, stroke: paint("ink"), opacity: { signal: "cursor < 0 ? 0 : 0.4" } }),
      ],
      [{ name: "cursor", value: -1 }],
    );
  });
  followCursor(node, labels.length, (at) => [
    capital(periodName(labels[at], unit)),
    [
      ...[...lines, bars].filter(Boolean).map((each) => [each.name, format(each.values[at])]),
      ...(isKnown(band?.lower[at]) ? [[band.name, `${format(band.lower[at])} to ${format(band.upper[at])}`]] : []),
      ...spans.filter((span) => span.from <= at && at <= span.to).map((span) => [span.label]),
      ...(refits.includes(at) ? [["Refitted"]] : []),
    ],
  ]);
  const shading = new Map(spans.filter((span) => isLabelled && span.colour).map((span) => [span.label, span]));
  const keys = [
    bars?.isKeyed && { colour: "quiet", ...bars },
    ...lines.filter((line) => lines.length > 1 || line.isKeyed).map((line) => ({ ...line, shape: line.dash ? "dash" : "line" })),
    band && { name: band.name, colour: "wash" },
    refits.length && { name: "Refit", colour: "accent", glyph: "▲" },
    ...[...shading.values()].map((span) => ({ name: span.label, colour: span.colour })),
    kept.length < measured.length && { name: "Extremes drawn at the edge", colour: "muted", glyph: "↕" },
  ];
  return [node, legend(keys)];
}

function followCursor(node, periods, describe) {
  let at = periods - 1;
  const point = (place) => node.view?.signal("cursor", place).runAsync();
  const move = (to, pointer) => {
    at = Math.min(Math.max(Math.round(to), 0), periods - 1);
    point(at);
    showTip(pointer, ...describe(at));
  };
  node.tabIndex = 0;
  node.onpointermove = node.onpointerdown = node.located((x, _, event) => move(x, event));
  node.onkeydown = (event) => {
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: periods - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const box = node.getBoundingClientRect();
    move(to, { clientX: box.left + (box.width * (at + 1)) / periods, clientY: box.top });
  };
  node.onpointerleave = node.onblur = () => {
    point(-1);
    hideTip();
  };
}
