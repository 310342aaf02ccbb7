// The hover card. It is fetched, because a rerun for each hover would swallow clicks.
import { ask, load, make, picture, styled, theme } from "./common.js";

const DELAY = 70;
const card = document.body.appendChild(make("div", { id: "gf-card", hidden: true }));
const pointer = { x: 0, y: 0 };
let wanted = null;
let timer;
let request;

addEventListener("pointermove", (event) => {
  Object.assign(pointer, { x: event.clientX, y: event.clientY });
  if (!event.target.closest?.(".gf-view")) hideCard();
});
addEventListener("pointerdown", hideCard, true);

export function showCard(item) {
  if (item === wanted) return;
  hideCard();
  wanted = item;
  timer = setTimeout(async () => {
    request = new AbortController();
    const content = await ask("card", { item }, request.signal).catch(() => null);
    if (content?.charts) await load("plotly.js");
    if (content && wanted === item) fill(content);
  }, DELAY);
}

export function hideCard() {
  wanted = null;
  clearTimeout(timer);
  request?.abort();
  card.hidden = true;
}

function fill({ title, error, text, pictures = [], shelves = [], rows = [], charts = [] }) {
  card.querySelectorAll(".gf-chart").forEach((chart) => Plotly.purge(chart));
  const { ink, background, font } = theme();
  Object.assign(card.style, { color: ink, background, fontFamily: font });
  const drawn = pictures.flatMap((one, index) => [...(index ? ["→"] : []), picture(one)]);
  const lines = rows.map(([name, value]) => make("tr", {}, make("th", {}, name), make("td", {}, value)));
  const boxes = charts.map(() => make("div", { className: "gf-chart" }));
  card.replaceChildren(
    make("strong", {}, title ?? error),
    make("div", { className: "gf-facts" }, make("div", { className: "gf-pictures" }, ...drawn), make("table", {}, ...lines), make("div", {}, ...shelves.map(shelf))),
    make("p", {}, text ?? ""),
    make("div", { className: "gf-charts" }, ...boxes),
  );
  card.hidden = false;
  const size = { width: charts.length > 1 ? 225 : 380, height: 150 };
  charts.forEach((chart, index) => Plotly.newPlot(boxes[index], ...styled(chart, size), { staticPlot: true }));
  place();
  card.querySelectorAll("img").forEach((image) => (image.onload = place));
}

// A titled row of pictures, each with its caption.
function shelf({ title, items }) {
  const figures = items.map((item) => make("figure", {}, picture(item), make("figcaption", {}, item.caption ?? "")));
  return make("div", { className: "gf-shelf" }, make("span", {}, title), ...figures);
}

function place() {
  const { offsetWidth: width, offsetHeight: height } = card;
  const left = pointer.x + 18 + width < innerWidth ? pointer.x + 18 : pointer.x - 18 - width;
  card.style.left = `${Math.max(4, left)}px`;
  card.style.top = `${Math.max(4, Math.min(pointer.y + 14, innerHeight - height - 8))}px`;
}
