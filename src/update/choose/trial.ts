import type { Finding } from '../../findings/types.js';
import type { Trust } from '../../gate/cosign/trust.js';
import { type ImageReference, withVersion } from '../../image/reference.js';
import { fitsPlatform, formatPlatform } from '../../registry/platform.js';
import type { Access, Failure } from '../../registry/types.js';
import { formatDuration } from '../../system/duration.js';
import { UnavailableError } from '../../system/errors.js';
import { listed } from '../../system/words.js';
import type { CurrentVersion, UpdateRule } from '../rules/types.js';
import { pinsDigest, undoneRollback } from './offers.js';
import { builtAt, platformsOf, type Scanner } from './scanner.js';
import type { Checks, Ranking } from './types.js';

export interface ChoiceContext extends Checks, Access {
  scanner: Scanner;
  /** The PEM text of the rule's `cosignKey`. */
  signature?: { key: string; trust: Trust };
  /** Epoch milliseconds. */
  now?: number;
}

export interface Hold {
  verdict: 'held';
  reason: string;
  fix: string;
  /** Whether the gate or a signature check was asked, which costs more than the other checks. */
  judged?: true;
}

export type Verdict =
  | Hold
  | { verdict: 'take'; image: ImageReference; findings: Finding[] }
  | { verdict: 'unknown'; findings: Finding[] }
  | { verdict: 'missing' }
  | { verdict: 'same' };

interface Candidate {
  tag: string;
  digest: string;
}

/** Puts the candidates of one rule through its checks, the cheapest first. */
export class Trial {
  private rollbacks?: Promise<CurrentVersion[]>;
  private readonly access: Access;

  constructor(
    private readonly rule: UpdateRule,
    private readonly current: CurrentVersion,
    private readonly context: ChoiceContext,
    private readonly ranking?: Ranking,
  ) {
    this.access = { credentials: context.credentials };
  }

  /** @throws UnavailableError if the registry gives no clear answer */
  async of(tag: string): Promise<Verdict> {
    const { rule, current } = this;
    const answer = await this.context.scanner.registry.resolve(withVersion(rule.image, { tag }), this.access);
    if (answer.status === 'missing') return { verdict: 'missing' };
    if (answer.status !== 'found') throw unread(tag, answer);
    const candidate = { tag, digest: answer.digest };
    if (candidate.digest === current.digest && (current.tag ?? tag) === tag && !current.elsewhere) {
      return { verdict: 'same' };
    }
    const hold = (await this.rollbackHold(candidate)) ?? (await this.buildHold(candidate));
    if (hold) return hold;
    const image = withVersion(rule.image, pinsDigest(rule.policy, current) ? candidate : { tag });
    return (await this.signatureVerdict(candidate)) ?? this.gateVerdict(image);
  }

  private async rollbackHold(candidate: Candidate): Promise<Hold | undefined> {
    if (this.rule.policy.holdRollback === false) return undefined;
    const versions = await (this.rollbacks ??= this.context.rolledBackFrom?.());
    const left = undoneRollback(candidate, versions ?? [], this.current, this.ranking);
    if (!left) return undefined;
    const reason = `a person rolled back from ${(this.ranking ? left.tag : undefined) ?? left.digest}`;
    return {
      verdict: 'held',
      reason,
      fix: 'Updates resume with a newer image. To go on now, commit the version yourself.',
    };
  }

  private async buildHold({ tag, digest }: Candidate): Promise<Hold | undefined> {
    const { minimumAgeMs = 0 } = this.rule.policy;
    const platforms = platformsOf(this.rule.policy);
    if (!platforms && minimumAgeMs === 0) return undefined;
    const image = withVersion(this.rule.image, { digest });
    const answer = await this.context.scanner.registry.build(image, { ...this.access, platforms });
    if (answer.status !== 'found') throw unread(tag, answer);

    const lacking = platforms?.filter(
      (wanted) => !answer.builds.some(({ platform }) => fitsPlatform(platform, wanted)),
    );
    if (lacking?.length) {
      const reason = `there is no build for ${listed(lacking.map(formatPlatform))}`;
      return { verdict: 'held', reason, fix: "Push the missing build, or change the rule's platforms." };
    }
    if (minimumAgeMs === 0) return undefined;
    const born = this.ranking?.firstSeen?.get(tag) ?? builtAt(answer.builds);
    const minimum = `the minimum age of ${formatDuration(minimumAgeMs)}`;
    if (born === undefined) {
      const fix = 'Give builds the annotation org.opencontainers.image.created, or remove the minimum age.';
      return { verdict: 'held', reason: `there is no real build date to show that ${minimum} is reached`, fix };
    }
    if (born + minimumAgeMs <= (this.context.now ?? Date.now())) return undefined;
    return { verdict: 'held', reason: `${minimum} is not reached`, fix: 'Wait, or lower the minimum age.' };
  }

  private async signatureVerdict(candidate: Candidate): Promise<Verdict | undefined> {
    const { cosignKey, image } = this.rule;
    if (!cosignKey) return undefined;
    const { signature, scanner } = this.context;
    const key = `the key in the Secret ${cosignKey.secretName}`;
    const unknown = (reason: string): Verdict => {
      const message = `the signature of ${candidate.tag} could not be checked with ${key}: ${reason}`;
      const fix = 'Make the key and the signatures readable, and run again.';
      return { verdict: 'unknown', findings: [{ code: 'policy-not-evaluated', severity: 'unknown', message, fix }] };
    };
    if (!signature) return unknown('the key could not be read');

    const { verifyImage } = await import('../../gate/cosign/verify.js');
    const result = await verifyImage(
      withVersion(image, candidate),
      { signer: { kind: 'key', pem: signature.key }, formats: ['sig-tag', 'bundle'], requireLog: false },
      { registry: scanner.registry, trust: signature.trust, access: this.access },
    );
    if (result.status === 'verified') return undefined;
    if (result.status === 'unknown') return unknown(result.reason);
    const reason = `there is no signature by ${key}: ${result.reason}`;
    return { verdict: 'held', reason, fix: 'Sign the image with that key.', judged: true };
  }

  private async gateVerdict(image: ImageReference): Promise<Verdict> {
    const findings = (await this.context.gate?.(image)) ?? [];
    const refusal = findings.find(({ severity }) => severity === 'error');
    if (refusal) {
      const fix = refusal.fix ?? 'Publish an image that passes.';
      return { verdict: 'held', reason: `${refusal.message} (${refusal.code})`, fix, judged: true };
    }
    const unsure = findings.some(({ severity }) => severity === 'unknown');
    return unsure ? { verdict: 'unknown', findings } : { verdict: 'take', image, findings };
  }
}

function unread(tag: string, { reason }: Failure): UnavailableError {
  return new UnavailableError(`the tag ${tag} could not be read: ${reason}`);
}
