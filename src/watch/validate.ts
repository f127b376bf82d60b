import { isPem, judgePem, type NamedCertificate, type PemInput, type PemVerdict } from '../pem/judge.js';
import type { Log, LogFields } from '../system/log.js';
import type { Place, Snapshot } from './snapshot.js';

/** Judges the step from one content to another. Without `before`, it judges all of `after`. */
export function verdictOn(places: readonly Place[], after: Snapshot, before?: Snapshot): PemVerdict {
  const inputs = [...after.files].flatMap(([name, { sample, digest }]): PemInput[] => {
    const old = before?.files.get(name);
    const previous = before && (old?.sample ?? '');
    return sample ? [{ name, content: sample, previous, changed: digest !== old?.digest }] : [];
  });
  const verdict = judgePem(inputs);
  for (const [name, { sample }] of before?.files ?? []) {
    if (after.files.has(name) || !sample || !isPem(sample)) continue;
    if (isMissed(name, sample, places, after)) verdict.faults.push({ name, message: `${name} is gone` });
    else verdict.removed.push(...judgePem([{ name, content: '', previous: sample }]).removed);
  }
  return verdict;
}

/** One certificate may leave a watched folder, but not the last of its kind, nor a file that is watched by name. */
function isMissed(name: string, sample: Buffer, places: readonly Place[], { files }: Snapshot): boolean {
  const kind = sample.includes('PRIVATE KEY-----') ? 'PRIVATE KEY-----' : 'CERTIFICATE-----';
  const holders = places.filter(({ path }) => name === path || name.startsWith(`${path}/`));
  return holders.some(
    ({ path }) => ![...files].some(([other, state]) => other.startsWith(`${path}/`) && state.sample?.includes(kind)),
  );
}

export function logCertificates(log: Log, { added, removed, expiring }: Omit<PemVerdict, 'faults'>): void {
  for (const one of added) log.info('certificate added', fieldsOf(one));
  for (const one of removed) log.info('certificate removed', fieldsOf(one));
  for (const one of expiring) log.warn('certificate expires soon', fieldsOf(one));
}

function fieldsOf({ name, subject, fingerprint, notAfter }: NamedCertificate): LogFields {
  return { file: name, subject, expires: notAfter.toISOString(), sha256: fingerprint };
}
