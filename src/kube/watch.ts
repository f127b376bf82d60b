import { at, numberAt, stringAt } from '../system/shape.js';
import type { KubeClient, ListOptions } from './client.js';
import { KubeError, namingMissingRight } from './errors.js';
import type { KubeObject } from './objects.js';
import { pathOf, type Resource } from './resources.js';

export interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: KubeObject;
}

export interface WatchOptions extends ListOptions {
  resourceVersion: string;
  /** The server ends the watch after this long. One that stays silent for half as long again is dead. */
  seconds: number;
  onOpen: () => void;
}

const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
const LINE_FEED = 10;

/** The changes after a resource version, until the server ends the stream. */
export async function* watch(client: KubeClient, kind: Resource, options: WatchOptions): AsyncGenerator<WatchEvent> {
  const { namespace, labelSelector, fieldSelector, resourceVersion, seconds, metadataOnly, signal } = options;
  try {
    const response = await client.transport.open({
      path: pathOf(kind, { namespace }),
      query: {
        watch: true,
        allowWatchBookmarks: true,
        timeoutSeconds: seconds,
        resourceVersion,
        labelSelector,
        fieldSelector,
      },
      headers: metadataOnly ? { accept: METADATA } : undefined,
      timeout: seconds * 1500,
      signal,
    });
    options.onOpen();
    for await (const line of linesOf(response)) yield eventIn(line, kind);
  } catch (error) {
    throw namingMissingRight(client.transport.broken(error), 'watch', kind, { namespace });
  }
}

async function* linesOf(stream: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let pending: Buffer[] = [];
  for await (let chunk of stream) {
    for (let end = chunk.indexOf(LINE_FEED); end >= 0; end = chunk.indexOf(LINE_FEED)) {
      yield Buffer.concat([...pending, chunk.subarray(0, end)]).toString();
      [pending, chunk] = [[], chunk.subarray(end + 1)];
    }
    if (chunk.length > 0) pending.push(chunk);
  }
}

function eventIn(line: string, { apiVersion, kind }: Resource): WatchEvent {
  let event: unknown;
  try {
    event = JSON.parse(line);
  } catch {
    // The parser's message would quote the line, which may hold a Secret.
    throw new KubeError(0, 'a watch event is not JSON');
  }
  if (at(event, 'type') === 'ERROR' || !at(event, 'object', 'metadata')) {
    throw new KubeError(
      numberAt(event, 'object', 'code') ?? 0,
      stringAt(event, 'object', 'message') ?? 'the watch failed',
    );
  }
  Object.assign((event as WatchEvent).object, { apiVersion, kind });
  return event as WatchEvent;
}
