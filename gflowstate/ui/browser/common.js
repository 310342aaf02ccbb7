// Helpers for all views. A user's text only ever enters the page as a text node.

const ROOT = new URL("..", import.meta.url);
const BACKGROUND = "#fefefe"; // as in plots/colours.py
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
  query.delete("query_parameters");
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
  return { ink: style.color, background: style.backgroundColor, font: style.fontFamily };
}

// Streamlit restyles the page when the theme changes, without a rerun.
export function whenThemeChanges(element, redraw) {
  const observer = new MutationObserver(() => (element.isConnected ? redraw() : observer.disconnect()));
  observer.observe(document.querySelector(".stApp"), { attributeFilter: ["class"] });
}

// A figure from Python, in the theme's colours: Plotly's data and layout.
export function styled({ data, layout }, size) {
  const { ink, background, font } = theme();
  const template = {
    layout: {
      ...layout.template.layout,
      font: { color: ink, family: font, size: 12 },
      paper_bgcolor: "rgba(0, 0, 0, 0)",
      plot_bgcolor: "rgba(0, 0, 0, 0)",
      modebar: { bgcolor: background, color: "#8b929b", activecolor: ink },
    },
  };
  const shapes = layout.shapes?.map((s) => (s.fillcolor === BACKGROUND ? { ...s, fillcolor: background } : s));
  const traces = data.map((t) => (t.line?.color === BACKGROUND ? { ...t, line: { ...t.line, color: background } } : t));
  return [traces, structuredClone({ ...layout, ...size, shapes, template })];
}
