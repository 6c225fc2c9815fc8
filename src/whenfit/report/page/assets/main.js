// The address picks the view: #plan, #plan=VERDICT, #segment=NAME, #history, #backtest or #gate.

const sections = await unpack("data");
const [home] = Object.keys(sections), title = document.title, scrolled = new Map();
sections.plan?.rows.forEach((row, rank) => (row.rank = rank));
const setFilter = sections.plan && showFleet(sections.plan);
// One model needs no table, so its monitors take that place.
if (sections.plan?.segments === 1) {
  byId("fleet").className = "drawn";
  fill(byId("fleet"), await segmentDetail(sections, sections.plan.rows[0], el("h2", {}, "Evidence")));
}
let current = null, visit = 0;

function go(hash) {
  if (location.hash === hash) route();
  else location.hash = hash;
}

function readAddress() {
  const [, name, value] = location.hash.match(/^#(\w+)(?:=(.*))?$/s) ?? [];
  if (!Object.hasOwn(sections, name === "segment" ? "plan" : name)) return [home];
  return [name, value && new URLSearchParams(`v=${value}`).get("v")];
}

async function route() {
  const [name, value] = readAddress(), view = byId(`view-${name}`), thisVisit = ++visit, drawn = view.querySelector("div.drawn");
  const content = name === "segment" && (await segmentView(sections, value ?? ""));
  if (thisVisit !== visit) return;
  scrolled.set(current, scrollY);
  if (content) fill(view, content);
  else if (drawn && !drawn.firstChild) fill(drawn, (name === "backtest" ? backtestCards : eventCards)(sections[name]));
  for (const each of document.querySelectorAll(".view")) each.hidden = each !== view;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${content ? "plan" : name}` ? "page" : null;
  document.title = content ? `${value} · ${title}` : title;
  hideTip();
  if (current) view.querySelector("h1").focus({ preventScroll: true });
  if (current) scrollTo(0, content ? 0 : (scrolled.get(name) ?? 0));
  if (name === "plan" && value) {
    setFilter(value);
    byId("fleet").scrollIntoView();
  }
  current = name;
}

// In a notebook's frame a plain link would lead to the notebook's own address.
addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
addEventListener("keydown", (event) => {
  const search = document.querySelector(".view:not([hidden]) input");
  if (event.key === "Escape" && current === "segment") go("#plan");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("hashchange", route);
addEventListener("scroll", hideTip);
await route();
document.body.dataset.ready = "";
