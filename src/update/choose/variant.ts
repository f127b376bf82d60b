/** A tag such as `1.2.3-rc1-alpine3.19-r2`, taken apart. */
export interface TagParts {
  /** The version without its variant: `1.2.3-rc1`. */
  base: string;
  /** `alpine3.19`. Empty if there is none. */
  variant: string;
  /** The variant without its numbers: `alpine`. */
  family: string;
}

const COMMIT = /^g?(?:[0-9a-f]{7,40}|(?=.*\d)[0-9a-f]{6})$/;
const PRERELEASE =
  /^(?:\d.*|(?:alpha|beta|rc|pre|preview|snapshot|nightly|canary|hotfix)(?:[.\d].*)?|(?:dev|m|a|b)\.?\d.*)$/i;
/** A packager's rebuild of one version, as Bitnami and LinuxServer count them. */
const REVISION = /^(?:r|ls)\d+$/;

export function partsOf(tag: string): TagParts {
  const [version = '', ...words] = tag.split('-');
  const start = words.findIndex((word) => !PRERELEASE.test(word) && !COMMIT.test(word));
  if (start < 0 || !/^v?\d+(?:\.\d+)*$/.test(version)) return { base: tag, variant: '', family: '' };
  const lasting = words
    .slice(start)
    .map((word) => word.split('.').filter((piece) => !COMMIT.test(piece)))
    .map((pieces) => (REVISION.test(pieces.join('.')) ? pieces.join('.').replace(/\d+/, '') : pieces.join('.')));
  const variant = lasting.filter(Boolean).join('-');
  const family = variant.match(/[a-z]+/gi)?.join('-') ?? '';
  return { base: [version, ...words.slice(0, start)].join('-'), variant, family };
}
