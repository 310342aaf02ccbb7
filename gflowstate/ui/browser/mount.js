// Streamlit calls this on every change, so the drawing lives on the element and is updated.
export default function ({ data, parentElement, setTriggerValue }) {
  let element = parentElement.querySelector(":scope > .gf-view");
  if (!element) {
    element = parentElement.appendChild(document.createElement("div"));
    element.id = `gf-${data.name}`;
    element.drawn = import(new URL(`${data.root}browser/${data.script}.js`, location.href).href)
      .then((module) => module.default(element));
  }
  element.className = `gf-view gf-${data.size}`;
  element.send = (event) => setTriggerValue("event", event);
  if (element.content === data.content) return;
  element.content = data.content;
  element.dataset.busy = "";
  element.drawn = element.drawn.then(async (draw) => {
    if (element.content !== data.content) return draw;
    try {
      await draw(JSON.parse(data.content));
    } catch (error) {
      console.error(error);
    }
    if (element.content === data.content) delete element.dataset.busy;
    return draw;
  });
}
