// How the DAG is drawn, in the app and in its stand-alone export.

export function networkOptions({ ink, background }) {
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
      less: { shape: "box", margin: { top: 1, bottom: 1, left: 4, right: 4 }, ...button },
    },
    edges: {
      smooth: false,
      arrows: { to: { enabled: true, scaleFactor: 0.5 } },
      font: { color: ink, size: 12, strokeColor: background, strokeWidth: 4, align: "top" },
    },
  };
}

export function fillLegend(element, legend) {
  element.replaceChildren();
  if (!legend) return;
  const bar = document.createElement("span");
  bar.style.cssText = "display: inline-block; width: 110px; height: 9px; margin: 0 6px";
  bar.style.background = `linear-gradient(to right, ${legend.colours})`;
  element.append(`${legend.title}: ${legend.ends[0]}`, bar, legend.ends[1]);
}
