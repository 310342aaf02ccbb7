// How the DAG is drawn, in the app and in its stand-alone export.

const LARGEST_ZOOM = 1.8;

export function networkOptions({ ink, background, font = "sans-serif" }) {
  const plain = { background, border: "#8b929b" };
  const colour = { ...plain, hover: { ...plain, border: "#1f7fbf" }, highlight: plain };
  const blue = { background: "#1f7fbf", border: "#1f7fbf" };
  const button = { color: { ...blue, hover: blue, highlight: blue }, font: { color: "white", size: 15 } };
  return {
    physics: false,
    layout: { improvedLayout: false },
    interaction: { hover: true, dragNodes: false, selectConnectedEdges: false, hoverConnectedEdges: false },
    groups: {
      picture: { shape: "image", size: 36, color: colour, shapeProperties: { useBorderWithImage: true, interpolation: false } },
      text: { shape: "box", color: colour, font: { color: ink, face: "monospace", align: "left" } },
      more: { shape: "box", margin: 8, ...button },
      badge: { shape: "box", margin: { top: 2, bottom: 2, left: 4, right: 4 }, ...button, font: { color: "white", size: 13 } },
      less: { shape: "box", margin: { top: 1, bottom: 1, left: 4, right: 4 }, ...button },
    },
    edges: {
      smooth: false,
      arrows: { to: { enabled: true, scaleFactor: 0.6 } },
      font: { color: ink, size: 13, face: font, strokeColor: background, strokeWidth: 7, align: "horizontal" },
    },
  };
}

// The camera that shows all of a drawing, below a margin of so many pixels.
export function showing([left, top, right, bottom], { clientWidth, clientHeight }, margin) {
  const fitting = Math.min((clientWidth - 8) / (right - left), (clientHeight - margin - 4) / (bottom - top));
  const scale = Math.max(1e-3, Math.min(LARGEST_ZOOM, fitting));
  return { x: (left + right) / 2, y: (top + bottom - margin / scale) / 2, scale };
}

export function fillLegend(element, legend) {
  element.replaceChildren();
  if (!legend) return;
  const bar = document.createElement("span");
  bar.style.cssText = "display: inline-block; width: 110px; height: 9px; margin: 0 6px";
  bar.style.background = `linear-gradient(to right, ${legend.colours})`;
  element.append(`${legend.title}: ${legend.ends[0]}`, bar, legend.ends[1]);
}
