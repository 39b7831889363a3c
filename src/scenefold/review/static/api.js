/** @file Send JSON requests to the review server's API. */

/** A request that the server rejected. Its message can be shown to the user. */
export class ApiError extends Error {
  /**
   * @param {number} status The HTTP status.
   * @param {Partial<Api.ErrorResponse>} body
   */
  constructor(status, body) {
    const { detail = "Internal server error. See the server’s terminal for details." } = body;
    super(detail.replaceAll("`", ""));
    this.status = status;
    /** Whether the request was based on data that has since changed. */
    this.isStaleView = body.is_stale_view ?? false;
    /** The logged decision that the request conflicts with, if any. */
    this.conflict = body.conflict ?? null;
  }
}

/**
 * Fetch `api/${path}` and return the parsed response. Throw an ApiError if the server rejects it.
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function fetchJson(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("Cannot reach the server. Check that “scenefold review” is still running.");
  });
  if (response.ok) return response.json();
  throw new ApiError(response.status, await response.json().catch(() => ({})));
}

/**
 * Send a GET request with the parameters `query`, and return the parsed response.
 * @template {keyof Api.GetRoutes} Path
 * @param {Path} path
 * @param {Api.GetRoutes[Path]["request"]} [query]
 * @returns {Promise<Api.GetRoutes[Path]["response"]>}
 */
export function getJson(path, query) {
  const parameters = Object.entries(query ?? {}).map(([name, value]) => [name, String(value)]);
  return fetchJson(`${path}?${new URLSearchParams(parameters)}`);
}

/**
 * Send a POST request with `body` as JSON, and return the parsed response.
 * @template {keyof Api.PostRoutes} Path
 * @param {Path} path
 * @param {Api.PostRoutes[Path]["request"]} [body]
 * @returns {Promise<Api.PostRoutes[Path]["response"]>}
 */
export const postJson = (path, body) =>
  fetchJson(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body ?? {}),
  });
