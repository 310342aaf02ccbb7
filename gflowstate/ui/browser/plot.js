// A Plotly figure that reports what is clicked, boxed or lassoed, and shows hover cards.
import { hideCard, showCard } from "./card.js";
import { drawEnds } from "./ends.js";
import { load, make, styled, whenThemeChanges } from "./common.js";

const AXIS_PIXELS = 65;
const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  doubleClick: "reset",
  modeBarButtonsToRemove: ["autoScale2d"],
};

export default async function (element) {
  await load("plotly.js");
  const plot = make("div", { className: "gf-plot" });
  const notice = make("div", { className: "gf-notice" });
  const ends = make("div", { className: "gf-ends" });
  element.append(plot, ends, notice);
  let add = false;
  element.addEventListener("pointerdown", (event) => (add = event.shiftKey), true);
  const click = (item) => element.send({ type: "click", items: [item], add });
  let figure = { layout: { meta: { notice: "" } } };
  let meta = {};
  // Plotly drops the user's zoom when the figure's own range changes, as a live run's does.
  let zoom = {};

  // A heatmap's cells stand for their rows.
  const itemOf = (point) => meta.rows?.[Math.round(point.y)] ?? point.customdata;

  function selected(event) {
    const area = event?.lassoPoints ?? event?.range;
    if (!area) return;
    const { x, y } = area;
    const polygon = event.lassoPoints
      ? x.map((value, index) => [value, y[index]])
      : [[x[0], y[0]], [x[1], y[0]], [x[1], y[1]], [x[0], y[1]]];
    const touched = ([rank]) => +rank + 0.5 >= Math.min(...y) && rank - 0.5 <= Math.max(...y);
    const items = meta.rows
      ? Object.entries(meta.rows).filter(touched).map(([, item]) => item)
      : [...new Set(event.points.map(itemOf).filter(Boolean))];
    element.send({ type: "select", items, polygon, add });
    // The shared selection is drawn from Python; Plotly's own would fight with it.
    setTimeout(() => Plotly.update(plot, { selectedpoints: null }, { selections: [] }));
  }

  function resetZoom(axis) {
    if (!(axis in zoom)) return;
    delete zoom[axis];
    setTimeout(draw);
  }

  function listen() {
    const withItem = (act) => (event) => {
      const item = itemOf(event.points[0]);
      if (item) act(item);
    };
    plot.on("plotly_hover", withItem(showCard));
    plot.on("plotly_unhover", hideCard);
    plot.on("plotly_click", withItem(click));
    plot.on("plotly_selected", selected);
    plot.on("plotly_afterplot", () => drawEnds(ends, plot, meta.ends, click));
    plot.on("plotly_relayout", (changes) => {
      for (const axis of ["xaxis", "yaxis"]) {
        if (`${axis}.range[0]` in changes) zoom[axis] = [...plot.layout[axis].range];
        else if (`${axis}.range` in changes || `${axis}.autorange` in changes) resetZoom(axis);
      }
    });
  }

  async function draw(next = figure) {
    if (next.layout.uirevision !== figure.layout.uirevision) zoom = {};
    figure = next;
    meta = figure.layout.meta ?? {};
    notice.textContent = meta.notice ?? "";
    plot.hidden = ends.hidden = "notice" in meta;
    if (plot.hidden) return;
    plot.style.minHeight = `${figure.layout.height ?? 0}px`;
    const isNew = !plot.on;
    const size = { width: plot.clientWidth, height: plot.clientHeight };
    const [data, layout] = styled(figure, size);
    for (const [axis, range] of Object.entries(zoom)) Object.assign(layout[axis], { range: [...range], autorange: false });
    if (meta.rows) {
      const pitch = (size.height - AXIS_PIXELS) / layout.yaxis.tickvals.length;
      layout.yaxis.tickfont.size = Math.min(11, Math.max(8, Math.floor(pitch)));
    }
    if (meta.ends) layout.yaxis.showticklabels = false;
    await Plotly.react(plot, data, layout, CONFIG);
    drawEnds(ends, plot, meta.ends, click);
    if (isNew) listen();
  }

  new ResizeObserver(() => {
    const { clientWidth: width, clientHeight: height } = plot;
    const differs = plot.layout && (plot.layout.width !== width || plot.layout.height !== height);
    if (width && differs) Plotly.relayout(plot, { width, height });
    if (!element.isConnected) Plotly.purge(plot);
  }).observe(plot);
  whenThemeChanges(element, draw);
  return draw;
}
