// Talks to the server.

/** The start of every address, which holds the secret. */
export const root = `/${location.pathname.split("/")[1]}/`;

/** An error's status is that of HTTP, or 0 if there was no answer. */
export class ServerError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const pageOf = (id) => root + id.split("/").map(encodeURIComponent).join("/");

export const addressOf = (route, query) => `${root}-/${route}?${new URLSearchParams(query)}`;

export const get = (route, query) => call(addressOf(route, query));

export const post = (route, query, value) => call(addressOf(route, query), { method: "POST", body: JSON.stringify(value) });

async function call(address, options) {
  const gone = `The server does not answer. What you typed is kept. \`${document.body.dataset.command}\` prints a new link.`;
  const response = await fetch(address, options).catch(() => null);
  if (!response || response.status === 403) throw new ServerError(0, gone);
  const answer = await response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
  if (!response.ok) throw new ServerError(response.status, answer.error);
  return answer;
}

/** Calls refresh again and again while the tab is in view, using at most a tenth of the time. */
export async function keepFresh(refresh) {
  const shortestPause = 1500;
  for (let pause = shortestPause; ; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    const start = performance.now();
    await refresh();
    pause = Math.min(Math.max(shortestPause, 10 * (performance.now() - start)), 30_000);
  }
}
