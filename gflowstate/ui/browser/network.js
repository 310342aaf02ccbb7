// The DAG. Positions come from Python; this moves the nodes there and reports clicks.
import { hideCard, showCard } from "./card.js";
import childrenTable from "./children.js";
import { load, make, theme, whenThemeChanges } from "./common.js";
import { fillLegend, networkOptions, showing } from "./look.js";

const LEGEND_HEIGHT = 30;
const MOVE_MS = 300;
const ANIMATED_NODES = 400;

export default async function (element) {
  await load("vis.js");
  const canvas = make("div", { className: "gf-canvas" });
  const legend = make("div", { className: "gf-legend", style: "max-width: calc(100% - 52px)" });
  const notice = make("div", { className: "gf-notice" });
  const fit = make("button", { className: "gf-fit" }, "Fit");
  const table = childrenTable((event) => element.send(event));
  element.append(make("div", { className: "gf-stage" }, canvas, legend, fit, notice), table.element);
  const nodes = new vis.DataSet();
  const edges = new vis.DataSet();
  const network = new vis.Network(canvas, { nodes, edges }, networkOptions(theme()));
  element.network = network;
  let content = { nodes: [], edges: [] };
  let userMoved = false;

  // The camera that shows every node, unless the user has set their own.
  function camera() {
    if (userMoved || !content.nodes.length) return { ...network.getViewPosition(), scale: network.getScale() };
    return showing(content.bounds, canvas, LEGEND_HEIGHT);
  }

  function isInView(node) {
    const { x, y } = network.canvasToDOM(node);
    return x > 0 && y > 0 && x < canvas.clientWidth && y < canvas.clientHeight;
  }

  const look = ({ x, y, scale }) => network.moveTo({ position: { x, y }, scale });

  // Setting positions and redrawing once a frame is far quicker than network.moveNode.
  function animate(starts) {
    const from = { ...network.getViewPosition(), scale: network.getScale() };
    const began = performance.now();
    const duration = starts && content.nodes.length <= ANIMATED_NODES && !document.hidden ? MOVE_MS : 0;
    return new Promise(function frame(done) {
      if (!element.isConnected) return done();
      const time = duration ? Math.min(1, (performance.now() - began) / duration) : 1;
      const mix = (a, b) => a + (b - a) * time * (2 - time);
      for (const { id, x, y } of content.nodes) {
        const start = starts?.[id] ?? { x, y };
        Object.assign(network.body.nodes[id], { x: mix(start.x, x), y: mix(start.y, y) });
      }
      const to = camera();
      if (!userMoved) look({ x: mix(from.x, to.x), y: mix(from.y, to.y), scale: mix(from.scale, to.scale) });
      else network.redraw();
      if (time < 1) setTimeout(frame, 16, done);
      else done();
    });
  }

  // An update would keep whatever the new item lacks, such as a label, so a changed item is made anew.
  function replace(set, items, before) {
    const looks = ({ x, y, ...rest }) => JSON.stringify(rest);
    const kept = new Set(items.map(looks));
    set.remove(before.filter((item) => !kept.has(looks(item))).map(({ id }) => id));
    set.update(structuredClone(items));
  }

  async function draw(next) {
    const before = network.getPositions();
    const sameSubject = next.subject === content.subject;
    const old = content;
    content = { nodes: [], edges: [], ...next };
    if (!sameSubject || !content.nodes.some(isInView)) userMoved = false;
    notice.textContent = content.notice ?? "";
    fillLegend(legend, content.legend);
    table.update(content, sameSubject);
    // A new node sets out from its parent.
    const starts = { ...before };
    for (const edge of content.edges) starts[edge.to] ??= starts[edge.from];
    replace(edges, [], old.edges);
    replace(nodes, content.nodes, old.nodes);
    replace(edges, content.edges, []);
    const still = ({ id, x, y }) => Math.hypot(before[id]?.x - x, before[id]?.y - y) < 1;
    const same = content.nodes.length === Object.keys(before).length && content.nodes.every(still);
    await animate(sameSubject && !same ? starts : null);
  }

  function point(id) {
    const [kind] = id.split(":");
    canvas.style.cursor = content.inert || kind === "hidden" ? "" : "pointer";
    if (!content.inert && (kind === "state" || kind === "edge")) showCard(id);
  }

  network.on("hoverNode", ({ node }) => point(node));
  network.on("hoverEdge", ({ edge }) => point(edge));
  for (const name of ["blurNode", "blurEdge"]) {
    network.on(name, () => {
      canvas.style.cursor = "";
      hideCard();
    });
  }
  for (const name of ["zoom", "dragging"]) network.on(name, () => (userMoved = true));
  network.on("click", (event) => {
    const id = event.nodes[0] ?? event.edges[0];
    network.unselectAll();
    if (!id || content.inert) return;
    if (id.startsWith("more:")) table.open(id.slice("more:".length));
    else element.send({ type: "click", items: [id], add: event.event.srcEvent.shiftKey });
  });
  network.on("resize", () => setTimeout(() => element.isConnected && look(camera())));
  fit.onclick = () => {
    userMoved = false;
    look(camera());
  };
  new ResizeObserver(() => (element.isConnected ? network.setSize("100%", "100%") : network.destroy())).observe(canvas);
  whenThemeChanges(element, () => {
    network.setOptions(networkOptions(theme()));
    nodes.update(structuredClone(content.nodes));
    replace(edges, [], content.edges);
    replace(edges, content.edges, []);
  });
  return draw;
}
