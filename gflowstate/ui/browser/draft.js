// Reports the console's draft, since Streamlit sends a form's fields only when it is submitted.
const PAUSE_MS = 600;
const FORM = '[data-testid="stForm"]';
const FIELDS = [".st-key-cypher textarea", ".st-key-parameters input"];

export default function (element) {
  const listening = new AbortController();
  let timer = null;

  function forget() {
    clearTimeout(timer);
    timer = null;
  }

  function report() {
    forget();
    if (element.isConnected) element.send({ texts: FIELDS.map((field) => document.querySelector(field).value) });
  }

  function listen(name, targets, act) {
    const heard = (event) => {
      if (!element.isConnected) listening.abort();
      else if (event.target.closest?.(targets)) act(event);
    };
    document.addEventListener(name, heard, { capture: true, signal: listening.signal });
  }

  listen("input", FIELDS.join(), () => {
    forget();
    timer = setTimeout(report, PAUSE_MS);
  });
  listen("focusout", FIELDS.join(), ({ relatedTarget }) => timer && !relatedTarget?.closest(FORM) && report());
  // Running a query keeps it too, and a report would interrupt it.
  listen("pointerdown", `${FORM} button`, forget);
  listen("keydown", FORM, ({ key, ctrlKey, metaKey, target }) => {
    if (key === "Enter" && (ctrlKey || metaKey || target.tagName !== "TEXTAREA")) forget();
  });
  return () => {};
}
