// A table of parts or groups, each with a small chart of its share over time.
import { make } from "./common.js";

const [WIDTH, HEIGHT, LEFT] = [160, 48, 32];
const count = (value) => value.toLocaleString("en");
const percent = (share) => `${+(100 * share).toPrecision(2)}%`;
const stretch = ([first, last]) => (first === last ? count(first) : `${count(first)}–${count(last)}`);

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function chart({ shares, target }, spans) {
  const top = Math.max(...shares, target ?? 0) || 1;
  const [first, last] = [spans[0][0], spans.at(-1)[1]];
  const x = (span) => LEFT + ((WIDTH - LEFT - 2) * ((span[0] + span[1]) / 2 - first)) / (last - first || 1);
  const y = (share) => HEIGHT - 4 - ((HEIGHT - 9) * share) / top;
  const level = (share, kind) => shape("line", { class: kind, x1: LEFT, x2: WIDTH, y1: y(share), y2: y(share) });
  const tick = (share) => shape("text", { x: LEFT - 3, y: y(share) + 3.5 }, percent(share));
  const dots = spans.map((span, index) => {
    const tip = shape("title", {}, `${percent(shares[index])} in iterations ${stretch(span)}`);
    return shape("circle", { cx: x(span), cy: y(shares[index]), r: 1.5 }, tip);
  });
  const points = spans.map((span, index) => `${x(span)},${y(shares[index])}`).join(" ");
  const aim = target === null ? [] : [level(target, "gf-target")];
  return shape("svg", { width: WIDTH, height: HEIGHT }, level(0, "gf-floor"), tick(0), tick(top), ...aim, shape("polyline", { points }), ...dots);
}

export default function (element) {
  let content = {};
  let order = null;

  function heading(field, label, detail = "") {
    const onclick = () => {
      order = { field, sign: order?.field === field ? -order.sign : -1 };
      draw();
    };
    const arrow = order?.field === field ? (order.sign > 0 ? " ▲" : " ▼") : "";
    return make("th", {}, make("button", { onclick }, label + arrow, make("small", {}, detail)));
  }

  function line(row) {
    const share = (value) => [percent(value), make("small", {}, row.target ? `${(value / row.target).toFixed(1)} × target` : "")];
    const name = make("button", { title: row.name, ariaPressed: row.selected }, ...(row.image ? [make("img", { src: row.image, alt: "" })] : []), make("span", {}, row.name));
    const cells = [[name], [chart(row, content.spans)], share(row.early), share(row.late), [row.target === null ? "?" : percent(row.target)], [row.written]];
    const onclick = (event) => element.send({ type: "click", items: [row.item], add: event.shiftKey });
    return make("tr", { className: row.selected ? "gf-selected" : "", onclick }, ...cells.map((cell) => make("td", {}, ...cell)));
  }

  function compare(a, b) {
    const [x, y] = [a, b].map((row) => (order.field === "gain" ? row.late - row.early : (row[order.field] ?? -Infinity)));
    return order.sign * (order.field === "name" ? x.localeCompare(y, "en", { numeric: true }) : x - y || 0);
  }

  function draw(next = content) {
    content = next;
    const { notice, name, effect, spans, ends, rows } = content;
    if (notice) return element.replaceChildren(make("div", { className: "gf-notice" }, notice));
    const headings = [
      heading("name", name),
      heading("gain", "Share of samples", `iterations ${stretch([spans[0][0], spans.at(-1)[1]])}`),
      heading("early", "Early", stretch(ends[0])),
      heading("late", "Late", stretch(ends[1])),
      heading("target", "Target", "dashed"),
      heading("effect", effect),
    ];
    const scrolled = element.scrollTop;
    const lines = (order ? rows.toSorted(compare) : rows).map(line);
    element.replaceChildren(make("table", {}, make("thead", {}, make("tr", {}, ...headings)), make("tbody", {}, ...lines)));
    element.scrollTop = scrolled;
  }

  return draw;
}
