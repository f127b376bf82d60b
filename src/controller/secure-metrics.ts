// Metrics as controller-runtime serves them: by HTTPS with a certificate of its own, to accounts that may get /metrics.
import { once } from 'node:events';
import { issue } from '../admission/certificates/issue.js';
import type { KubeClient } from '../kube/client.js';
import { resource } from '../kube/resources.js';
import { TlsServer } from '../net/tls-server.js';
import { messageOf } from '../system/errors.js';
import { at, fieldsAt } from '../system/shape.js';
import type { JobContext } from './job.js';

const TOKEN_REVIEWS = resource('authentication.k8s.io/v1', 'TokenReview', { namespaced: false });
const ACCESS_REVIEWS = resource('authorization.k8s.io/v1', 'SubjectAccessReview', { namespaced: false });
const TEN_YEARS = 3650 * 86_400_000;

export async function serveSecureMetrics(
  where: { host?: string; port: number },
  client: KubeClient,
  { metrics, log }: Pick<JobContext, 'metrics' | 'log'>,
  signal: AbortSignal,
): Promise<void> {
  const server = new TlsServer((request, response) => {
    const answer = async (): Promise<void> => {
      const status =
        request.url?.split('?')[0] === '/metrics' ? await verdictOn(request.headers.authorization, client) : 404;
      const body = status === 200 ? await metrics.metrics() : '';
      response.writeHead(status, { 'content-type': metrics.contentType }).end(body);
    };
    answer().catch((error: unknown) => {
      log.error('cannot tell who asks for the metrics', { error: messageOf(error) });
      response.writeHead(500).end();
    });
  });
  server.use(await issue(['localhost'], TEN_YEARS, Date.now()));
  log.info('serving', { path: '/metrics', listen: await server.listen(where), tls: true });
  if (!signal.aborted) await once(signal, 'abort');
  await server.close();
}

async function verdictOn(authorization: string | undefined, client: KubeClient): Promise<200 | 401 | 403> {
  const token = /^Bearer (\S+)$/i.exec(authorization ?? '')?.[1];
  const review = token && (await client.create(TOKEN_REVIEWS, {}, { spec: { token } }));
  if (at(review, 'status', 'authenticated') !== true) return 401;
  const { username: user, uid, groups, extra } = fieldsAt(review, 'status', 'user');
  const spec = { user, uid, groups, extra, nonResourceAttributes: { path: '/metrics', verb: 'get' } };
  return at(await client.create(ACCESS_REVIEWS, {}, { spec }), 'status', 'allowed') === true ? 200 : 403;
}
