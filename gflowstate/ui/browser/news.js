// Asks once a second whether the run has grown or a job has ended, and shows jobs' progress.
import { ask, make, theme } from "./common.js";

const POLL_MS = 1000;
const AWAITING_MS = 250;
const PATIENCE_MS = 15000;
const TYPING_MS = 8000;
const POINTING_MS = 2500;

// New data replaces the range's widgets and an open table, so it waits while either is in use.
let isPressed = false;
let busyUntil = 0;
const hold = (ms) => (event) => {
  if (event.target.closest?.("input, [data-testid=stSlider]")) busyUntil = Math.max(busyUntil, performance.now() + ms);
};
for (const type of ["pointerdown", "pointerup", "pointermove"]) addEventListener(type, (event) => (isPressed = event.buttons > 0), true);
addEventListener("pointermove", hold(POINTING_MS), true);
addEventListener("keydown", (event) => (event.key === "Enter" ? (busyUntil = 0) : hold(TYPING_MS)(event)), true);

export default function (element) {
  let shown;
  let askedAt = -Infinity;

  async function poll() {
    if (!element.isConnected) return;
    const news = document.hidden ? {} : await ask("news").catch(() => ({ error: "The app does not answer." }));
    const jobs = (news.jobs ?? []).map(({ label, fraction }) =>
      make("div", {}, label, make("progress", fraction ? { value: fraction } : {})),
    );
    element.replaceChildren(...jobs, ...(news.error ? [make("div", {}, news.error)] : []));
    element.style.background = theme().background;
    // One rerun at a time, or a fast log would keep interrupting the page.
    const idle = document.querySelector(".stApp").dataset.testScriptState !== "running";
    const isReading = document.querySelector("[data-testid=stDialog]");
    const isFree = idle && !isPressed && !isReading && performance.now() > busyUntil;
    if (news.stamp && news.stamp !== shown && isFree && performance.now() - askedAt > PATIENCE_MS) {
      askedAt = performance.now();
      element.send({ type: "news" });
    }
    setTimeout(poll, jobs.length ? AWAITING_MS : POLL_MS);
  }

  setTimeout(poll, POLL_MS);
  return ({ stamp }) => {
    shown = stamp;
    askedAt = -Infinity;
  };
}
