// The ranking's line ends: a picture or a label for each, as far as there is room.
import { hideCard, showCard } from "./card.js";
import { make, picture } from "./common.js";

const LABEL_PIXELS = 11;
const LEAST_PICTURE_PIXELS = 44;
const GAP = 6;

export function drawEnds(layer, plot, ends, click) {
  if (!ends) return layer.replaceChildren();
  const { xaxis, yaxis } = plot._fullLayout;
  const pitch = yaxis.l2p(2) - yaxis.l2p(1);
  const room = ends.width - GAP;
  // Pictures stand in two columns by turns, so that each is two ranks high.
  const isPictured = 2 * pitch >= LEAST_PICTURE_PIXELS && ends.items.every((end) => end.picture);
  const every = Math.ceil(LABEL_PIXELS / pitch);

  function drawn(end, index) {
    const y = yaxis.l2p(end.rank);
    if (y < 0 || y > yaxis._length || (!isPictured && index % every)) return [];
    const element = make("div", { className: end.dim ? "gf-end gf-dim" : "gf-end" });
    element.dataset.item = end.item;
    element.onpointerenter = () => showCard(end.item);
    element.onpointerleave = hideCard;
    element.onclick = () => click(end.item);
    const place = { left: xaxis._offset + xaxis._length + 2, top: yaxis._offset + y, maxWidth: room };
    const parts = [element];
    if (isPictured) {
      const [width, height] = [room / 2 - GAP, Math.min(2 * pitch - GAP, 170)];
      if (index % 2) parts.push(sized(make("hr"), { left: place.left, top: place.top, width: width + GAP }));
      Object.assign(place, { left: place.left + (index % 2) * (width + GAP), width, height });
      element.classList.add("gf-pictured");
      element.append(picture(end.picture), make("b", {}, end.rank));
      const lines = end.picture.text?.split("\n") ?? [];
      const fit = Math.min(13, (height - 4) / lines.length, (width - 16) / 0.6 / Math.max(...lines.map((l) => l.length)));
      if (lines.length) element.style.fontSize = `${fit}px`;
    } else {
      element.append(make("b", {}, end.rank), end.label);
    }
    sized(element, place);
    return parts;
  }

  layer.replaceChildren(...ends.items.flatMap(drawn));
}

function sized(element, pixels) {
  for (const [name, value] of Object.entries(pixels)) element.style[name] = `${value}px`;
  return element;
}
