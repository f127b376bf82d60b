import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { JOBS, SECRETS } from '../../kube/resources.js';
import { InputError } from '../../system/errors.js';
import { at, fieldsAt, stringAt, stringMapAt } from '../../system/shape.js';
import { RECORD_LABEL } from '../record/shards.js';

interface Copy {
  /** Of the Secret that holds it. */
  name: string;
  /** Of the Job that it replaces. */
  uid: string;
  job: KubeObject;
}

const FORMAT_VERSION = '1';
const GENERATED_LABELS = /^(?:batch\.kubernetes\.io\/)?(?:controller-uid|job-name)$/;

/**
 * Runs Jobs again. A Job cannot be changed, only deleted and created, so a copy is stored for the time between.
 * The copy is in a Secret, since a Job's variables may hold anything.
 */
export class JobRuns {
  private readonly copies = new Set<Copy>();

  constructor(
    private readonly client: KubeClient,
    private readonly home: string,
  ) {}

  /** Finds the copies that an earlier leader left. */
  async load(): Promise<void> {
    const labelSelector = `${RECORD_LABEL}=job`;
    for (const secret of await this.client.list(SECRETS, { namespace: this.home, labelSelector })) {
      this.copies.add(decode(secret));
    }
  }

  namespaces(): string[] {
    return [...this.copies].map(({ job }) => job.metadata.namespace ?? '');
  }

  /** Deletes the Job. `restore` creates it again. */
  async replace(old: KubeObject): Promise<void> {
    const { namespace, name, uid = '' } = old.metadata;
    const copy = { name: `lockstep-job-${uid}`, uid, job: asNew(old) };
    // Admission comes before the check for a name in use, so a conflict says that the Job would be accepted.
    const path = `/apis/batch/v1/namespaces/${namespace}/jobs`;
    await unlessThere(this.client.json({ method: 'POST', path, query: { dryRun: 'All' }, body: copy.job }));
    const metadata = { name: copy.name, labels: { [RECORD_LABEL]: 'job' } };
    const stringData = { version: FORMAT_VERSION, uid, job: JSON.stringify(copy.job) };
    this.copies.add(copy);
    await unlessThere(this.client.create(SECRETS, { namespace: this.home }, { metadata, stringData }));
    await this.client.delete(JOBS, { namespace, name }, { propagationPolicy: 'Background', preconditions: { uid } });
  }

  /** Creates the Jobs that were deleted. False while one of them is not gone yet. */
  async restore(namespace: string): Promise<boolean> {
    let finished = true;
    for (const copy of [...this.copies].filter(({ job }) => job.metadata.namespace === namespace)) {
      const present = await this.client.get(JOBS, { namespace, name: copy.job.metadata.name });
      if (present?.metadata.uid === copy.uid && present.metadata.deletionTimestamp) {
        finished = false;
        continue;
      }
      if (!present) await this.create(copy.job);
      await this.client.delete(SECRETS, { namespace: this.home, name: copy.name });
      this.copies.delete(copy);
    }
    return finished;
  }

  /** The name comes from the stamp, so a second try makes no second Job. */
  async trigger(cronJob: KubeObject, stamp: string): Promise<void> {
    const { apiVersion, kind } = cronJob;
    const { namespace, name, uid } = cronJob.metadata;
    const template = at(cronJob, 'spec', 'jobTemplate');
    const metadata = {
      name: `${name.slice(0, 52).replace(/[.-]+$/, '')}-${stamp.slice(0, 8)}`,
      labels: stringMapAt(template, 'metadata', 'labels'),
      annotations: {
        ...stringMapAt(template, 'metadata', 'annotations'),
        'cronjob.kubernetes.io/instantiate': 'manual',
      },
      ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
    };
    await unlessThere(this.client.create(JOBS, { namespace }, { metadata, spec: at(template, 'spec') }));
  }

  private async create(job: KubeObject): Promise<void> {
    try {
      await unlessThere(this.client.create(JOBS, { namespace: job.metadata.namespace }, job));
    } catch (error) {
      // Its namespace is gone.
      if (!hasStatus(error, 404)) throw error;
    }
  }
}

function asNew({ apiVersion, kind, metadata, spec }: KubeObject): KubeObject {
  const manual = at(spec, 'manualSelector') === true;
  const own = (labels: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(labels).filter(([label]) => manual || !GENERATED_LABELS.test(label)));
  const { namespace, name, labels, annotations, ownerReferences } = metadata;
  const template = fieldsAt(spec, 'template');
  const podMetadata = { ...fieldsAt(template, 'metadata'), labels: own(stringMapAt(template, 'metadata', 'labels')) };
  return {
    apiVersion,
    kind,
    metadata: { namespace, name, labels: own(labels), annotations, ownerReferences },
    spec: {
      ...fieldsAt(spec),
      selector: manual ? at(spec, 'selector') : undefined,
      template: { ...template, metadata: podMetadata },
    },
  };
}

function decode(secret: KubeObject): Copy {
  const { namespace, name } = secret.metadata;
  const field = (key: string): string => Buffer.from(stringAt(secret, 'data', key) ?? '', 'base64').toString();
  try {
    const job: unknown = JSON.parse(field('job'));
    const named = stringAt(job, 'metadata', 'name') && stringAt(job, 'metadata', 'namespace');
    if (field('version') === FORMAT_VERSION && named) return { name, uid: field('uid'), job: job as KubeObject };
  } catch {
    // The parser's message would quote the Job.
  }
  throw new InputError(
    `Secret ${namespace}/${name} holds a Job in a form that this Lockstep cannot read; create the Job yourself, then delete the Secret`,
  );
}

async function unlessThere(creation: Promise<unknown>): Promise<void> {
  try {
    await creation;
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}
