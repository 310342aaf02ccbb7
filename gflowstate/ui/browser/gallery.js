// The best objects, a card each.
import { make, picture } from "./common.js";

// A text that nearly fits one line gets smaller letters, rather than a letter or two on the next.
const fitting = (text) => Math.max(11, Math.min(16, Math.floor(225 / text.length)));

export default function (element) {
  function card({ key, rank, picture: look, text, facts, selected }) {
    const send = (type) => (event) => {
      event.stopPropagation();
      // Marking a text to copy it is no click.
      if (type === "click" && !event.shiftKey && !getSelection().isCollapsed) return;
      element.send({ type, items: [`object:${key}`], add: event.shiftKey });
    };
    const drawn = "line" in look ? make("code", { style: `font-size: ${fitting(look.line)}px` }, look.line) : picture(look);
    const lines = facts.map(([name, value]) => make("div", {}, make("dt", { title: name }, name), make("dd", {}, value)));
    const build = make("button", { onclick: send("build") }, "How it was built");
    return make(
      "article",
      { className: selected ? "gf-selected" : "", onclick: send("click") },
      make("header", {}, make("button", { className: "gf-rank", ariaPressed: selected }, `#${rank}`), build),
      make("figure", {}, drawn),
      make("small", { title: text }, text),
      make("dl", {}, ...lines),
    );
  }

  return ({ cards, notice }) => element.replaceChildren(...cards.map(card), make("div", { className: "gf-notice" }, notice));
}
