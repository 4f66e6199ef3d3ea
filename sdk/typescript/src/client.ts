import createClient, { type Client as FetchClient, type Middleware } from "openapi-fetch";
import type { components, paths } from "./api.gen.js";
import { keepDigits } from "./json.js";

type Problem = components["schemas"]["Problem"];
type Page<Item> = { items: Item[]; meta: { next_cursor: string | null } };
type Answer<Path extends keyof paths> = paths[Path] extends {
  get: { responses: { 200: { content: { "application/json": infer Body } } } };
}
  ? Body
  : never;
type Item<Path extends keyof paths> = Answer<Path> extends Page<infer Each> ? Each : never;
type ListPath = Exclude<
  { [Path in keyof paths]: [Item<Path>] extends [never] ? never : Path }[keyof paths],
  "/v1/transactions/changes"
>;
type Parameters<Path extends keyof paths> = paths[Path] extends { get: { parameters: infer Given } } ? Given : never;

export interface ClientOptions {
  /** The API's address, such as `https://chainbell.example.com`. */
  url: string;
  /** An API or management key. */
  key: string;
  /** For each request. The default is a minute. */
  timeoutMs?: number;
}

/** A page of the changes feed. */
export interface Changes {
  /** Oldest change first. A transaction appears again when its `state` changes. */
  items: Item<"/v1/transactions/changes">[];
  /** Store it with what the items caused, and pass it as `after` next time. */
  cursor: string;
}

/** The API's refusal, or a proxy's. */
export class ApiError extends Error {
  override readonly name = "ApiError";

  constructor(
    readonly status: number,
    /** Absent when the answer is not Chainbell's. */
    readonly problem: Problem | undefined,
    /** The value of Retry-After, which comes with 429 and 503. */
    readonly retryAfter: string | null,
  ) {
    super(problem ? `${status}: ${problem.detail}` : `the answer was ${status}`);
  }
}

/** Calls one installation with one key. A refusal throws an {@link ApiError}, and nothing is retried. */
export class Client {
  /** Every route, typed from the OpenAPI document: `api.POST("/v1/addresses", { body })`. */
  readonly api: FetchClient<paths>;

  constructor({ url, key, timeoutMs = 60_000 }: ClientOptions) {
    // Neither is quoted: they may have been swapped.
    if (!/^https?:\/\/[^?#]+$/i.test(url.trim())) throw new TypeError("url must be like https://chainbell.example.com");
    if (!/^[!-~]+$/.test(key.trim())) throw new TypeError("key is empty, or is not a key");
    this.api = createClient<paths>({
      baseUrl: url.trim().replace(/(\/v1)?\/*$/, ""),
      headers: { "X-Api-Key": key.trim() },
      // A redirect would carry the key elsewhere.
      redirect: "manual",
      fetch: (request) => fetch(request, { signal: AbortSignal.any([request.signal, AbortSignal.timeout(timeoutMs)]) }),
    });
    this.api.use(checks);
  }

  /** Yields every item of a list, newest first, and fetches pages as they are needed. */
  async *list<Path extends ListPath>(path: Path, parameters?: Parameters<Path>): AsyncGenerator<Item<Path>> {
    const given: { query?: object } = parameters ?? {};
    // The signature has checked the path and its parameters, which the compiler can't follow through a generic call.
    const get = this.api.GET as (path: string, options: object) => Promise<{ data: Page<Item<Path>> }>;
    for (let query = given.query; ; ) {
      const { data } = await get(path, { params: { ...given, query } });
      yield* data.items;
      if (!data.meta.next_cursor) return;
      query = { ...query, cursor: data.meta.next_cursor };
    }
  }

  /**
   * Yields the changes feed from a cursor, or from its start, until it has caught up. The last page has no items: store
   * its cursor too, or a quiet project's would pass the retention and be refused with 410.
   */
  async *changes(after?: string, limit = 1000): AsyncGenerator<Changes> {
    for (let cursor = after; ; ) {
      const { data } = await this.api.GET("/v1/transactions/changes", { params: { query: { after: cursor, limit } } });
      if (!data?.meta.next_cursor) throw new TypeError("the answer is not a page of the changes feed");
      cursor = data.meta.next_cursor;
      yield { items: data.items, cursor };
      if (data.items.length === 0) return;
    }
  }
}

const checks: Middleware = {
  onRequest({ schemaPath, params }) {
    for (const [, name = ""] of schemaPath.matchAll(/{(\w+)}/g)) {
      // These would name another route.
      if (/^\.*$/.test(String(params.path?.[name] ?? ""))) throw new TypeError(`${name} of ${schemaPath} is empty`);
    }
  },
  async onResponse({ response }) {
    const { status, headers } = response;
    const type = headers.get("Content-Type") ?? "";
    if (!response.ok) {
      const text = await response.text();
      const problem = type.startsWith("application/problem+json") ? JSON.parse(text) : undefined;
      throw new ApiError(status, problem, headers.get("Retry-After"));
    }
    if (!type.startsWith("application/json") || status === 204) return undefined;
    return new Response(keepDigits(await response.text()), { status, headers });
  },
};
