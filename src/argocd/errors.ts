import type { Finding, Location, Subject } from '../findings/types.js';
import { type InputError, messageOf, UnavailableError } from '../system/errors.js';
import type { Application } from './application.js';

/** Argo CD may well render it, but Lockstep cannot, so the result is not known. */
export class NotRenderedError extends UnavailableError {
  constructor(
    message: string,
    readonly fix?: string,
  ) {
    super(message);
  }
}

const CHECK_THE_OUTPUT = 'Check what Argo CD renders: argocd app manifests APP | lockstep check -';

export function notRendered(error: unknown, subject: Subject, location?: Location): Finding {
  return {
    code: 'not-rendered',
    severity: 'unknown',
    message: `Its images are not known: ${messageOf(error)}`,
    fix: (error instanceof NotRenderedError && error.fix) || CHECK_THE_OUTPUT,
    subject,
    ...(location && { location }),
  };
}

/** @param refusal from `Projects` */
export function refusedByProject({ subject, manifest }: Application, refusal: string): Finding {
  return {
    code: 'invalid-config',
    severity: 'error',
    message: `Argo CD would refuse it, since ${refusal}.`,
    fix: 'Change the Application or its AppProject.',
    subject,
    location: manifest.locate(['spec', 'project']),
  };
}

export function invalidConfig({ reason, location }: InputError, subject?: Subject): Finding {
  return {
    code: 'invalid-config',
    severity: 'error',
    // A field's path or name keeps its spelling.
    message: `${reason.replace(/^[a-z](?=[a-z']* )/, (letter) => letter.toUpperCase())}.`,
    fix: 'Correct it. Until then, Lockstep leaves it out.',
    ...(subject && { subject }),
    ...(location && { location }),
  };
}
