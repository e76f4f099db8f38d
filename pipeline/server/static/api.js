// Calls to the server.

export class Refused extends Error {
  constructor(status, detail, mistakes = []) {
    super(detail);
    this.status = status;
    this.mistakes = mistakes.length ? mistakes : [{ field: "", message: detail }];
  }

  /** The request was fine, and the server or the session was not. */
  get isOutage() {
    return [0, 401, 502, 503, 504].includes(this.status);
  }
}

/** What is known of the server: why it cannot be used, the revision of its runs, and its notes on them. */
export const server = { outage: "", revision: "", notes: [] };

const NO_ANSWER = "The server does not answer.";
const POLL_INTERVAL = 3000;

export async function call(method, path, body, headers = {}) {
  const content = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
  const response = await fetch(path, { method, headers, ...content }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  const refused = refusalOf(response?.status ?? 0, answer, path);
  server.outage = refused?.isOutage ? refused.message : "";
  if (refused) throw refused;
  return answer;
}

function refusalOf(status, answer, path) {
  if (status === 204 || (answer && status < 300)) return null;
  if (status === 401 && path !== "/api/session") return new Refused(401, "You are signed out. Sign in in another tab.");
  if (answer?.detail) return new Refused(status, answer.detail, answer.mistakes);
  if (status === 413) return new Refused(413, "This is larger than the server takes. Split it in two.");
  // A proxy answers for a server that is down, and an answer may be cut short.
  if (status < 300 || status > 500) return new Refused(0, NO_ANSWER);
  return new Refused(status, `The server failed (HTTP ${status}). Its log says why.`);
}

/** Asks for the runs' status every few seconds while the page is in view, and calls `then` after each try. */
export async function poll(api, then) {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, POLL_INTERVAL));
    if (document.hidden) continue;
    await api.status().catch(() => {});
    await then();
  }
}

export function groupApi(group) {
  const root = `/api/g/${encodeURIComponent(group)}`;
  const one = (id) => `${root}/dashboards/${encodeURIComponent(id)}`;
  return {
    status: async () => Object.assign(server, await call("GET", `${root}/runs/analysis/status`)),
    fields: (cohort, grain) => call("POST", `${root}/runs/analysis/fields`, { cohort, grain }),
    preview: (body) => call("POST", `${root}/runs/analysis/preview`, body),
    list: () => call("GET", `${root}/dashboards`),
    read: (id) => call("GET", one(id)),
    readText: (id) => call("GET", `${one(id)}/text`),
    create: (dashboard, check) => call("POST", `${root}/dashboards?check_runs=${check}`, dashboard),
    replace: ({ id, version }, dashboard, check) => call("PUT", `${one(id)}?check_runs=${check}`, { ...dashboard, version }),
    replaceText: ({ id, version }, text, check) => call("PUT", `${one(id)}/text?check_runs=${check}`, { text, version }),
    remove: ({ id, version }) => call("DELETE", one(id), null, { "If-Match": `"${version}"` }),
  };
}
