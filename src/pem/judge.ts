import { holdsPem } from './blocks.js';
import { type Bundle, type Certificate, certificateOf, readBundle } from './bundle.js';

/** A file, or one value of a Secret or ConfigMap. */
export interface PemInput {
  name: string;
  content: Buffer | string;
  /** The content before, where it is known. */
  previous?: Buffer | string;
  /** An unchanged value has no fault of its own, but may be half of a pair. The default compares with `previous`. */
  changed?: boolean;
}

export interface PemFault {
  name: string;
  /** Starts with the name, and quotes no content: `ca.crt is empty`. */
  message: string;
  /** When the fault ends by itself, for certificates that are not valid yet. */
  until?: Date;
}

export interface NamedCertificate extends Certificate {
  /** The file or value that holds it. */
  name: string;
}

export interface PemVerdict {
  faults: PemFault[];
  /** Only where the previous content is known. */
  added: NamedCertificate[];
  removed: NamedCertificate[];
  /** In the last 30 days of their life, or in its last tenth if that is shorter. */
  expiring: NamedCertificate[];
}

interface Judged {
  name: string;
  changed: boolean;
  text: string;
  before?: string;
  bundle: Bundle;
  old?: Bundle;
}

const PEM_NAME = /\.(?:pem|crt|cert?)$|(?:^|\/)tls\.key$/i;
const NEAR_EXPIRY = 30 * 86_400_000;

/** Says whether a process could start on these contents. Pass unchanged values too, so that pairs are seen. */
export function judgePem(inputs: readonly PemInput[], now = new Date()): PemVerdict {
  const files = inputs.map(read);
  const changed = files.filter((file) => file.changed);
  const own = changed.flatMap((file) => faultOf(file, now) ?? []);
  const sound = files.filter(({ name, bundle }) => !bundle.damage && !own.some((fault) => fault.name === name));
  return {
    faults: [...own, ...sound.flatMap((key) => pairFaults(key, sound, now))],
    added: changed.flatMap(({ name, bundle, old }) => (old ? named(name, without(bundle, old)) : [])),
    removed: changed.flatMap(({ name, bundle, old }) => (old ? named(name, without(old, bundle)) : [])),
    expiring: files.flatMap(({ name, bundle }) => named(name, bundle.certificates).filter((one) => endsSoon(one, now))),
  };
}

/** Whether the content has a certificate, key or revocation list in PEM form. */
export function isPem(content: Buffer | string): boolean {
  return holdsPem(textOf(content));
}

function read({ name, content, previous, changed }: PemInput): Judged {
  const [text, before] = [textOf(content), previous === undefined ? undefined : textOf(previous)];
  const bundle = readBundle(text);
  const old = before === undefined ? undefined : before === text ? bundle : readBundle(before);
  return { name, changed: changed ?? text !== before, text, before, bundle, old };
}

function textOf(content: Buffer | string): string {
  return (typeof content === 'string' ? content : content.toString('latin1')).replace(/^(?:\uFEFF|ï»¿)/gm, '');
}

function faultOf(file: Judged, now: Date): PemFault | undefined {
  const { name, text, bundle, old } = file;
  const fault = (what: string): PemFault => ({ name, message: `${name} ${what}` });
  if (!holdsPem(text)) return shouldBePem(file) ? fault(bundle.damage ?? whyNotPem(text)) : undefined;
  if (bundle.damage) return fault(bundle.damage);
  if (bundle.certificates.length > 0) return validityFault(name, bundle.certificates, now);
  return old?.certificates.length ? fault('no longer holds a certificate') : undefined;
}

function shouldBePem({ name, text, before }: Judged): boolean {
  if (before !== undefined && holdsPem(before)) return true;
  if (/^-----BEGIN CERT[A-Z]*-*\s*$/.test(text)) return true;
  // Such names are also given to DER, which starts with a long SEQUENCE.
  return PEM_NAME.test(name) && !/^0[\x81-\x83]/.test(text) && !holdsOtherArmour(text);
}

function holdsOtherArmour(text: string): boolean {
  return /^-----BEGIN ([A-Z0-9 ]+)-----\r?\n[^]*^-----END \1-----/m.test(text.slice(0, 65_536));
}

function whyNotPem(text: string): string {
  if (text.trim() === '') return 'is empty';
  if (text.includes('B\0E\0G\0I\0N')) return 'is unparsable: it is saved as UTF-16, which TLS libraries do not read';
  return 'is unparsable: it holds no PEM block';
}

function validityFault(name: string, certificates: readonly Certificate[], now: Date): PemFault | undefined {
  if (certificates.some(({ notBefore, notAfter }) => notBefore <= now && now <= notAfter)) return undefined;
  const starts = certificates.filter(({ notBefore }) => notBefore > now).map(({ notBefore }) => +notBefore);
  if (starts.length > 0) {
    const until = new Date(Math.min(...starts));
    return { name, message: `${name} is not valid until ${until.toISOString()}`, until };
  }
  const end = new Date(Math.max(...certificates.map(({ notAfter }) => +notAfter)));
  return { name, message: `${name} expired at ${end.toISOString()}` };
}

function pairFaults(key: Judged, files: readonly Judged[], now: Date): PemFault[] {
  if (key.bundle.keys.length === 0) return [];
  const partners = key.bundle.certificates.length > 0 ? [key] : files.filter((file) => belongsTo(file, key));
  return partners.flatMap((file) => {
    if (!key.changed && !file.changed) return [];
    const own = key.bundle.keys.flatMap((one) => certificateOf(file.bundle, one) ?? []);
    // A valid chain does not make up for the key's own certificate.
    if (own.length > 0) return validityFault(file.name, own, now) ?? [];
    if (file.old && key.old?.keys.length && file.old.certificates.length > 0 && !matched(file, key)) return [];
    return { name: file.name, message: `${file.name} does not match the private key in ${key.name}` };
  });
}

function belongsTo(file: Judged, key: Judged): boolean {
  if (file.bundle.certificates.length === 0 || file.bundle.keys.length > 0) return false;
  if (stemOf(file.name) === stemOf(key.name)) return true;
  // A self-signed certificate is often its own trust bundle, which may change ahead of the key.
  return !/(?:^|[/._-])(?:ca|bundle|trust|roots?)[^/]*$/i.test(file.name) && matched(file, key);
}

function matched({ old }: Judged, key: Judged): boolean {
  return old !== undefined && (key.old?.keys ?? []).some((one) => certificateOf(old, one));
}

/** The same for `tls.crt` and `tls.key`, `server.pem` and `server-key.pem`, `fullchain.pem` and `privkey.pem`. */
function stemOf(name: string): string {
  const start = name.lastIndexOf('/') + 1;
  const words = name.slice(start).toLowerCase().split(/[._-]/);
  const kinds = /^(?:pem|crt|cert?|certificate|fullchain|key|privkey|private)$/;
  return name.slice(0, start) + words.filter((word) => !kinds.test(word)).join('.');
}

function without(bundle: Bundle, other: Bundle): Certificate[] {
  const known = new Set(other.certificates.map(({ fingerprint }) => fingerprint));
  return bundle.certificates.filter(({ fingerprint }) => !known.has(fingerprint));
}

function named(name: string, certificates: readonly Certificate[]): NamedCertificate[] {
  return certificates.map(({ subject, fingerprint, notBefore, notAfter }) => ({
    name,
    subject,
    fingerprint,
    notBefore,
    notAfter,
  }));
}

function endsSoon({ notBefore, notAfter }: Certificate, now: Date): boolean {
  return notAfter >= now && +notAfter - +now < Math.min(NEAR_EXPIRY, (+notAfter - +notBefore) / 10);
}
