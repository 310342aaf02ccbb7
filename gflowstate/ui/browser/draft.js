// Reports the console's draft, since Streamlit sends a form's fields only when it is submitted.
const PAUSE_MS = 600;
const FIELDS = [".st-key-cypher textarea", ".st-key-parameters input"];

export default function (element) {
  const listening = new AbortController();
  let timer = null;

  function report() {
    clearTimeout(timer);
    timer = null;
    if (element.isConnected) element.send({ texts: FIELDS.map((field) => document.querySelector(field).value) });
  }

  function listen(name, act) {
    const heard = ({ target }) => {
      if (!element.isConnected) listening.abort();
      else if (target.matches(FIELDS.join())) act();
    };
    document.addEventListener(name, heard, { signal: listening.signal });
  }

  listen("input", () => {
    clearTimeout(timer);
    timer = setTimeout(report, PAUSE_MS);
  });
  listen("focusout", () => timer && report());
  return () => {};
}
