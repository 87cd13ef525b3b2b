// Follows the logs of running tasks. Without it, every page still works by reloading.

const PAUSE_MS = 700;
const MOST_CHARACTERS = 500_000;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function append(pre, text) {
  const atEnd = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 40;
  pre.append(text);
  const all = pre.textContent;
  if (all.length > MOST_CHARACTERS) pre.textContent = all.slice(-MOST_CHARACTERS / 2);
  if (atEnd) pre.scrollTop = pre.scrollHeight;
}

async function follow(log) {
  const pre = log.querySelector("pre");
  const status = log.querySelector("[role=status]");
  const usual = status.textContent;
  const say = (text) => status.textContent === text || (status.textContent = text);
  let from = log.dataset.from;
  for (;;) {
    const piece = await fetch(`${log.dataset.more}?from=${from}`)
      .then((response) => response.json())
      .catch(() => null);
    if (!piece) {
      say("The log cannot be read just now. Trying again.");
      await pause(5 * PAUSE_MS);
      continue;
    }
    if (piece.text) append(pre, piece.text);
    from = piece.end;
    if (!piece.more && !piece.live) return say("The task has ended. Reload to see what followed.");
    say(usual);
    if (!piece.more) await pause(PAUSE_MS);
  }
}

if (!new URLSearchParams(location.search).has("from")) {
  for (const pre of document.querySelectorAll(".log pre")) pre.scrollTop = pre.scrollHeight;
}
document.querySelectorAll(".log[data-more]").forEach(follow);
