// argocd-image-updater's health and metrics ports, which moved between its versions.
import { once } from 'node:events';
import type { JobFactory } from '../controller/job.js';
import { serveRoutes } from '../controller/server.js';
import type { ControllerFlags } from './controller-run.js';

type Address = NonNullable<ControllerFlags['listen']>;

export interface PortFlags {
  healthProbeBindAddress?: Address | 'off';
  metricsBindAddress?: Address | 'off';
  metricsSecure: boolean;
  healthPort?: number;
  metricsPort?: number;
}

interface Ports extends Pick<ControllerFlags, 'listen' | 'hidesMetrics'> {
  /** One for each port beside the controller's own. */
  jobs: Record<string, JobFactory>;
}

/** With no flag of either version, both are served: health on 8080 and 8081, and metrics on 8081. */
export function portsOf(flags: PortFlags, { byDefault }: { byDefault: boolean }): Ports {
  const { healthProbeBindAddress: health, metricsBindAddress: metrics, healthPort, metricsPort } = flags;
  const at = (port: number | undefined, standard: number): Address | undefined =>
    port === 0 || (port === undefined && !byDefault) ? undefined : { port: port ?? standard };
  if (health === undefined && metrics === undefined) {
    const [first, second] = [at(metricsPort, 8081), at(healthPort, 8080)];
    if (!first) return { listen: second, hidesMetrics: true, jobs: {} };
    return {
      listen: first,
      jobs: second && second.port !== first.port ? { health: plainPort(second, '/healthz') } : {},
    };
  }
  const listen = health === 'off' ? undefined : (health ?? at(healthPort, 8081));
  if (metrics === undefined || metrics === 'off') return { listen, hidesMetrics: true, jobs: {} };
  return {
    listen,
    hidesMetrics: true,
    jobs: { metrics: flags.metricsSecure ? securePort(metrics) : plainPort(metrics, '/metrics') },
  };
}

function plainPort(where: Address, path: '/healthz' | '/metrics'): JobFactory {
  return ({ metrics, log }) => ({
    async serve(_client, signal) {
      const listener = await serveRoutes(where, {
        [path]: async () =>
          path === '/metrics' ? { type: metrics.contentType, body: await metrics.metrics() } : { body: 'ok\n' },
      });
      log.info('serving', { path, listen: listener.address });
      if (!signal.aborted) await once(signal, 'abort');
      listener.close();
    },
  });
}

function securePort(where: Address): JobFactory {
  return (context) => ({
    async serve(client, signal) {
      const { serveSecureMetrics } = await import('../controller/secure-metrics.js');
      await serveSecureMetrics(where, client, context, signal);
    },
  });
}
