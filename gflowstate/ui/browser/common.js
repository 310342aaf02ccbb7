// Helpers for all views. A user's text only ever enters the page as a text node.

const ROOT = new URL("..", import.meta.url);
const scripts = {};

export function load(name) {
  scripts[name] ??= new Promise((onload, onerror) => {
    document.head.append(make("script", { src: new URL(name, ROOT), onload, onerror }));
  });
  return scripts[name];
}

// Routes learn the run, range and settings from the page's own address.
export async function ask(route, parameters = {}, signal = undefined) {
  const query = new URLSearchParams(location.search);
  query.delete("query");
  for (const [name, value] of Object.entries(parameters)) query.set(name, value);
  const response = await fetch(new URL(`${route}?${query}`, ROOT), { signal });
  return response.json();
}

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function picture({ image, text }) {
  return image ? make("img", { src: image, alt: "" }) : make("pre", {}, text);
}

export function theme() {
  const style = getComputedStyle(document.querySelector(".stApp"));
  return { ink: style.color, page: style.backgroundColor, font: style.fontFamily };
}

// Streamlit restyles the page when the theme changes, without a rerun.
export function whenThemeChanges(element, redraw) {
  const observer = new MutationObserver(() => (element.isConnected ? redraw() : observer.disconnect()));
  observer.observe(document.querySelector(".stApp"), { attributeFilter: ["class"] });
}

// A figure from Python, in the page's colours: Plotly's data and layout.
export function styled({ data, layout }, size) {
  const { ink, page, font } = theme();
  const axis = {
    automargin: true,
    zeroline: false,
    ticks: "",
    gridcolor: "rgba(128, 128, 128, 0.18)",
    title: { standoff: 6 },
  };
  const template = {
    layout: {
      font: { color: ink, family: font, size: 12 },
      paper_bgcolor: "rgba(0, 0, 0, 0)",
      plot_bgcolor: "rgba(0, 0, 0, 0)",
      margin: { l: 8, r: 8, t: 6, b: 8 },
      modebar: { bgcolor: page, color: "#8b929b", activecolor: ink },
      hovermode: "closest",
      xaxis: axis,
      yaxis: axis,
    },
  };
  // "page" stands for the page's own colour.
  const shapes = layout.shapes?.map((s) => (s.fillcolor === "page" ? { ...s, fillcolor: page } : s));
  const traces = data.map((t) => (t.line?.color === "page" ? { ...t, line: { ...t.line, color: page } } : t));
  return [traces, structuredClone({ ...layout, ...size, shapes, template })];
}
