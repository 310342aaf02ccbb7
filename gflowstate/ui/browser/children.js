// The table of a state's children, from which the user adds nodes to the DAG.
import { ask, make, picture } from "./common.js";

export default function (send) {
  const title = make("strong");
  const find = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search children" });
  const table = make("table");
  const footer = make("footer");
  const element = make("section", { className: "gf-children", hidden: true });
  const close = make("button", { ariaLabel: "Close", onclick: () => (element.hidden = true) }, "×");
  element.append(make("header", {}, title, find, close), make("div", {}, table), footer);
  let request;
  let moves = new Set();

  async function refresh(changes = {}) {
    const mine = (request = { ...request, ...changes });
    const page = await ask("children", mine);
    if (mine === request) fill(page);
  }

  function heading([name, label]) {
    const isCurrent = request.sort === name;
    const onclick = () => refresh({ sort: name, ascending: +(isCurrent && !request.ascending), number: 1 });
    const arrow = isCurrent ? (request.ascending ? " ▲" : " ▼") : "";
    return make("th", {}, make("button", { onclick }, label + arrow));
  }

  function adder(label, rows) {
    const items = rows.filter((row) => !moves.has(`${request.parent}:${row.key}`)).map((row) => `child:${row.key}`);
    return make("button", { disabled: !items.length, onclick: () => send({ type: "add", items }) }, label);
  }

  function fill({ error, columns = {}, rows = [], number = 1, pages = 1, ...page }) {
    title.textContent = error ?? page.title;
    const line = (row) => {
      const cells = [picture(row.picture), ...row.cells, make("small", {}, row.attributes.join("\n")), adder("Add", [row])];
      return make("tr", { title: row.title }, ...cells.map((cell) => make("td", {}, cell)));
    };
    table.replaceChildren(make("tr", {}, ...Object.entries(columns).map(heading), make("th"), make("th")), ...rows.map(line));
    const turn = (label, to) =>
      make("button", { disabled: to < 1 || to > pages, onclick: () => refresh({ number: to }) }, label);
    footer.replaceChildren(
      turn("Previous", number - 1),
      `Page ${number} of ${pages.toLocaleString("en")}`,
      turn("Next", number + 1),
      adder("Add all on this page", rows),
    );
  }

  find.oninput = () => refresh({ find: find.value, number: 1 });
  return {
    element,
    open(parent) {
      find.value = "";
      table.replaceChildren();
      footer.replaceChildren();
      element.hidden = false;
      refresh({ parent, find: "", sort: "count", ascending: 0, number: 1 });
    },
    update(content, sameSubject) {
      moves = new Set(content.moves);
      if (!sameSubject || !content.nodes.some(({ id }) => id === `state:${request?.parent}`)) element.hidden = true;
      if (!element.hidden) refresh();
    },
  };
}
