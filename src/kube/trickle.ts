// A page of 25 Secrets of 1 MiB each, parsed whole, took 160 MB more than the same page parsed an item at a time.
import { stringAt } from '../system/shape.js';
import type { KubeClient, ListOptions, Page } from './client.js';
import { KubeError, namingMissingRight } from './errors.js';
import type { KubeObject } from './objects.js';
import { pathOf, type Resource } from './resources.js';

const [QUOTE, BACKSLASH, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] = Buffer.from('"\\{}[]');

/** Like `KubeClient.pages`, but each object comes as it arrives. The last page is empty, and has the list's version. */
export async function* trickle(client: KubeClient, kind: Resource, options: ListOptions): AsyncGenerator<Page> {
  const { namespace, labelSelector, fieldSelector, pageSize = 250, signal } = options;
  let token: string | undefined;
  try {
    do {
      const query = { labelSelector, fieldSelector, limit: pageSize, continue: token };
      const response = await client.transport.open({ path: pathOf(kind, { namespace }), query, signal });
      const splitter = new ListSplitter();
      for await (const chunk of response) {
        for (const item of splitter.push(chunk as Buffer)) {
          const object = Object.assign(item as KubeObject, { apiVersion: kind.apiVersion, kind: kind.kind });
          yield { items: [object], resourceVersion: '' };
        }
      }
      const list = splitter.end();
      yield { items: [], resourceVersion: stringAt(list, 'metadata', 'resourceVersion') ?? '' };
      token = stringAt(list, 'metadata', 'continue') || undefined;
    } while (token);
  } catch (error) {
    throw namingMissingRight(client.transport.broken(error), 'list', kind, { namespace });
  }
}

/** Cuts the objects out of the list that a JSON object holds, such as `items`. */
export class ListSplitter {
  private depth = 0;
  private inString = false;
  private escaped = false;
  private place: 'outside' | 'between' | 'item' = 'outside';
  private readonly parts = { outside: [] as Buffer[], item: [] as Buffer[] };

  /** The items that this chunk completes. */
  push(chunk: Buffer): unknown[] {
    const items: unknown[] = [];
    let start = 0;
    const enter = (place: typeof this.place, end: number): void => {
      if (this.place !== 'between') this.parts[this.place].push(chunk.subarray(start, end));
      [this.place, start] = [place, end];
    };
    for (let index = this.skipString(chunk, 0); index < chunk.length; index = this.skipString(chunk, index + 1)) {
      const byte = chunk[index];
      if (byte === QUOTE) this.inString = true;
      else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
        if (++this.depth === 2 && byte === OPEN_LIST) enter('between', index + 1);
        else if (this.depth === 3 && this.place === 'between') enter('item', index);
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
        if (--this.depth === 1 && this.place === 'between') enter('outside', index);
        else if (this.depth === 2 && this.place === 'item') {
          enter('between', index + 1);
          items.push(parse(this.parts.item.splice(0)));
        }
      }
    }
    enter(this.place, chunk.length);
    return items;
  }

  /** The object, with its list emptied. */
  end(): unknown {
    return parse(this.parts.outside);
  }

  /** The index after the string that is open, if one is. */
  private skipString(chunk: Buffer, from: number): number {
    let { inString, escaped } = this;
    let index = from;
    while (inString && index < chunk.length) {
      const byte = chunk[index++];
      if (escaped) escaped = false;
      else if (byte === BACKSLASH) escaped = true;
      else if (byte === QUOTE) inString = false;
    }
    this.inString = inString;
    this.escaped = escaped;
    return index;
  }
}

function parse(parts: readonly Buffer[]): unknown {
  try {
    return JSON.parse(Buffer.concat(parts).toString());
  } catch {
    // The parser's message would quote the text, which may hold a Secret.
    throw new KubeError(0, 'the API server sent a list that is not JSON');
  }
}
