import { gunzipSync } from 'node:zlib';
import { InputError } from '../../system/errors.js';
import { decodeText } from '../../system/text-file.js';

const BLOCK = 512;
// Helm's own limit for an unpacked chart.
const MAX_BYTES = 100 * 2 ** 20;
const WANTED = /^(?:charts\/\w[^/]*\/)*(?:(?:Chart|values|requirements)\.yaml|charts\/\w[^/]*\.tgz)$/;

/**
 * The texts that describe a packaged chart and its subcharts, by their paths from the chart's folder. Only these few
 * are read, in memory, which a tar library's streams would not allow without making every caller asynchronous.
 */
export function describingFiles(archive: Buffer, file: string, depth = 0): [path: string, text: string][] {
  return [...entriesOf(unzip(archive, file))].flatMap(([name, content]): [string, string][] => {
    const path = name.replace(/^[^/]*\//, '');
    if (!WANTED.test(path)) return [];
    if (!path.endsWith('.tgz')) return [[path, decodeText(content, file).text]];
    if (depth >= 4) throw new InputError('its packaged charts nest more than 4 deep', { file });
    return describingFiles(content, file, depth + 1).map(([inner, text]) => [`${path}.d/${inner}`, text]);
  });
}

function unzip(archive: Buffer, file: string): Buffer {
  try {
    return gunzipSync(archive, { maxOutputLength: MAX_BYTES });
  } catch {
    throw new InputError(`it is not a chart's archive, or unpacks to over ${MAX_BYTES / 2 ** 20} MiB`, { file });
  }
}

function* entriesOf(tar: Buffer): Generator<[name: string, content: Buffer]> {
  let longName: string | undefined;
  for (let offset = 0; offset + BLOCK <= tar.length && tar[offset] !== 0;) {
    const text = (start: number, length: number): string =>
      tar.toString('utf8', offset + start, offset + start + length).replace(/\0.*/s, '');
    const size = Math.max(0, parseInt(text(124, 12), 8) || 0);
    const content = tar.subarray(offset + BLOCK, offset + BLOCK + size);
    const type = text(156, 1);
    if (type === '0' || type === '')
      yield [longName ?? [text(345, 155), text(0, 100)].filter(Boolean).join('/'), content];
    if (type === 'L') longName = content.toString().replace(/\0.*/s, '');
    else longName = type === 'x' ? /^\d+ path=(.*)$/m.exec(content.toString())?.[1] : undefined;
    offset += BLOCK + Math.ceil(size / BLOCK) * BLOCK;
  }
}
