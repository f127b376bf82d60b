import { setMaxListeners } from 'node:events';
import type { Registry } from 'prom-client';
import type { KubeClient } from '../kube/client.js';
import { readCaFile } from '../net/connections.js';
import { followKeyPair, type KeyPair, TlsServer } from '../net/tls-server.js';
import { messageOf } from '../system/errors.js';
import { pause } from '../system/pause.js';
import { Metrics } from './metrics.js';
import { Reviewer, type Systems } from './reviewer.js';
import type { OwnCertificate, Settings } from './settings.js';
import { Webhook, type WebhookContext } from './webhook.js';

const LOOK_AT_CERTIFICATES_EVERY = 2000;

/** The validating webhook. It needs no leader: every replica answers. */
export class AdmissionJob {
  private readonly metrics: Metrics;
  private server?: TlsServer;
  private reviewer?: Reviewer;
  private problem?: string;

  constructor(
    private readonly context: WebhookContext & { metrics: Registry },
    private readonly settings: Settings,
    private readonly connect: (client: KubeClient, signal: AbortSignal) => Systems,
  ) {
    const readings = { atWork: () => this.reviewer?.atWork ?? 0, expires: () => this.server?.expires };
    this.metrics = new Metrics(context.metrics, readings);
  }

  async serve(client: KubeClient, signal: AbortSignal): Promise<void> {
    const { settings, context } = this;
    const { certificate } = settings;
    setMaxListeners(0, signal);
    const systems = this.connect(client, signal);
    const reviewer = (this.reviewer = new Reviewer(client, systems, settings, signal));
    const webhook = new Webhook(client, reviewer, this.metrics, settings, context);
    const server = new TlsServer(
      (request, response) => void webhook.handle(request, response).catch(() => response.destroy()),
      {
        verifyClients: certificate.clientCaFile !== undefined,
      },
    );
    const use = (pair: KeyPair): void => {
      if (server.use(pair)) context.log.info('serving a new certificate', { expires: new Date(server.expires ?? 0) });
    };
    try {
      context.log.info('the admission webhook listens', { listen: await server.listen(settings.listen) });
      this.server = server;
      if ('certFile' in certificate) await followKeyPair(certificate, use, (error) => this.complain(error), signal);
      else await this.keepOwnCertificate(client, certificate, use, signal);
    } finally {
      this.server = undefined;
      await server.close();
      await systems.registry.close();
      await reviewer.idle();
    }
  }

  whyNotServing(): string | undefined {
    const expires = this.server?.expires;
    if (expires === undefined) return this.problem ?? 'it has no certificate yet';
    return expires < Date.now() ? 'its certificate has expired' : undefined;
  }

  private async keepOwnCertificate(
    client: KubeClient,
    own: OwnCertificate,
    use: (pair: KeyPair) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const { CertificateKeeper } = await import('./certificates/keeper.js');
    const keeper = new CertificateKeeper(client, this.context.namespace, own, this.context.log);
    const serve = ({ cert, key }: KeyPair): void =>
      use({ cert, key, ca: own.clientCaFile && readCaFile(own.clientCaFile) });
    for (; !signal.aborted; await pause(LOOK_AT_CERTIFICATES_EVERY, signal)) {
      try {
        await keeper.reconcile(serve, signal);
        this.problem = undefined;
      } catch (error) {
        if (!signal.aborted) this.complain(error);
      }
    }
  }

  private complain(error: unknown): void {
    const problem = messageOf(error);
    if (problem !== this.problem) this.context.log.error('cannot keep the certificate current', { error: problem });
    this.problem = problem;
  }
}
