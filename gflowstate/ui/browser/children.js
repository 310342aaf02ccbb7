// The table of a state's children, from which the user adds nodes to the DAG.
import { ask, make, picture } from "./common.js";

const RETRY_MS = 1500;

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
    const answer = await ask("children", mine);
    if (mine !== request) return;
    fill(answer);
    if (answer.pending) setTimeout(() => mine === request && !element.hidden && element.isConnected && refresh(), RETRY_MS);
  }

  function heading([name, [label, title]]) {
    const isCurrent = request.sort === name;
    const onclick = () => refresh({ sort: name, ascending: +(isCurrent && !request.ascending), offset: 0 });
    const arrow = isCurrent ? (request.ascending ? " ▲" : " ▼") : "";
    return make("th", {}, make("button", { onclick, title }, label + arrow));
  }

  function adder(label, rows) {
    const items = rows.filter((row) => !moves.has(`${request.parent}:${row.key}`)).map((row) => `child:${row.key}`);
    return make("button", { disabled: !items.length, onclick: () => send({ type: "add", items }) }, label);
  }

  function fill({ error, columns = {}, rows = [], offset = 0, step = 0, total = 0, ...answer }) {
    title.textContent = error ?? (answer.problem || answer.title);
    const line = (row) => {
      const cells = [adder("Add", [row]), picture(row.picture), ...row.cells];
      return make("tr", { title: row.title }, ...cells.map((cell) => make("td", {}, cell)));
    };
    table.replaceChildren(make("tr", {}, make("th"), ...Object.entries(columns).map(heading)), ...rows.map(line));
    const turn = (label, to) =>
      make("button", { disabled: to < 0 || to >= total, onclick: () => refresh({ offset: to }) }, label);
    footer.replaceChildren(
      turn("Previous", offset - step),
      rows.length ? `${(offset + 1).toLocaleString("en")} to ${(offset + rows.length).toLocaleString("en")}` : "",
      turn("Next", offset + step),
      adder("Add all shown", rows),
    );
  }

  find.oninput = () => refresh({ find: find.value, offset: 0 });
  return {
    element,
    open(parent) {
      find.value = "";
      table.replaceChildren();
      footer.replaceChildren();
      element.hidden = false;
      refresh({ parent, find: "", sort: "count", ascending: 0, offset: 0 });
    },
    update(content, sameSubject) {
      moves = new Set(content.moves);
      if (!sameSubject || !content.nodes.some(({ id }) => id === `state:${request?.parent}`)) element.hidden = true;
      if (!element.hidden) refresh();
    },
  };
}
