import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { jsonOf } from '../../net/http.js';
import { codeOf, InputError, messageOf, UnavailableError } from '../../system/errors.js';
import { stringAt } from '../../system/shape.js';
import { temporaryFolder } from '../../system/temporary.js';
import { readTextFile } from '../../system/text-file.js';

export interface TrustOptions {
  /** A `trusted_root.json`. Without it the root is fetched by TUF, when a signature first needs it. */
  file?: string;
  /** Sigstore's public repository unless given. */
  tufMirror?: string;
  tufRoot?: string;
  cacheDir?: string;
}

const FETCHED_LIFETIME = 6 * 3_600_000;
const LIFETIME = 60_000;

/** Where Sigstore's authorities and logs are learned. A long-running process sees the root change. */
export class Trust {
  private current?: { text: Promise<string>; expires: number };

  /** @throws InputError if the file is not a trusted root */
  constructor(private readonly options: TrustOptions = {}) {
    if (options.file) readRoot(options.file);
    if (options.tufRoot) readTextFile(options.tufRoot);
  }

  /** @throws UnavailableError, InputError */
  root(): Promise<string> {
    if (this.current && this.current.expires > Date.now()) return this.current.text;
    const read = async (): Promise<string> => {
      if (this.options.file) return readRoot(this.options.file);
      const text = await fetchRoot(this.options);
      current.expires = Date.now() + FETCHED_LIFETIME;
      return text;
    };
    const current = { text: read(), expires: Date.now() + LIFETIME };
    return (this.current = current).text;
  }
}

function readRoot(file: string): string {
  const { text } = readTextFile(file);
  if (!stringAt(jsonOf({ body: Buffer.from(text) }), 'mediaType')?.includes('sigstore.trustedroot')) {
    throw new InputError("it is not Sigstore's trusted_root.json: JSON whose mediaType names a trustedroot", { file });
  }
  return text;
}

async function fetchRoot({ tufMirror: mirrorURL, tufRoot: rootPath, cacheDir }: TrustOptions): Promise<string> {
  const { initTUF } = await import('@sigstore/tuf');
  const fetchInto = async (cachePath: string): Promise<string> =>
    (await initTUF({ mirrorURL, rootPath, cachePath, timeout: 30_000, retry: 1 })).getTarget('trusted_root.json');
  try {
    if (cacheDir) return await fetchInto(join(cacheDir, 'tuf'));
  } catch (error) {
    // Only a cache that is read-only or cut off is bypassed: one that is whole guards against a rolled-back repository.
    const local = error instanceof SyntaxError || /^E(ACCES|ROFS|PERM|NOTDIR|NOSPC|NOENT)$/.test(codeOf(error) ?? '');
    if (!local) throw unfetched(error);
  }
  let folder: string | undefined;
  try {
    return await fetchInto((folder = temporaryFolder('tuf')));
  } catch (error) {
    throw unfetched(error);
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}

function unfetched(error: unknown): UnavailableError {
  // The TUF client's own message says only that something failed.
  const cause = error instanceof Error && error.cause ? error.cause : error;
  return new UnavailableError(
    `Sigstore's trusted root could not be fetched (${messageOf(cause)}); --trusted-root reads it from a file`,
  );
}
