import { once } from 'node:events';
import { http } from '../system/node-http.js';

/** configmap-reload's metrics. prom-client would take much of a sidecar's memory, for five plain series. */
export class ReloadMetrics {
  private readonly families = new Map<string, Map<string, number>>();

  answered(webhook: string, status: number): void {
    this.put('requests_total', { status_code: String(status), webhook }, 1);
  }

  succeeded(webhook: string, seconds: number): void {
    this.put('success_reloads_total', { webhook }, 1);
    this.put('last_request_duration_seconds', { webhook }, seconds);
    this.put('last_reload_error', { webhook }, 0);
  }

  failed(webhook: string, reason: string): void {
    this.put('request_errors_total', { reason, webhook }, 1);
    this.put('last_reload_error', { webhook }, 1);
  }

  /** Gives the port. The server keeps no process alive. */
  async serve(address: { host?: string; port: number }, path: string): Promise<number> {
    const server = http.createServer(({ url = '' }, response) => {
      const asked = url.split('?')[0];
      response.writeHead(asked === path || asked === '/' ? 200 : 404, { 'content-type': 'text/plain; version=0.0.4' });
      response.end(asked === path ? this.text() : '');
    });
    await once(server.listen(address).unref(), 'listening');
    return (server.address() as { port: number }).port;
  }

  private put(name: string, labels: Record<string, string>, value: number): void {
    const series = this.families.get(name) ?? new Map<string, number>();
    const key = Object.entries(labels)
      .map(([label, text]) => `${label}=${JSON.stringify(text)}`)
      .join();
    this.families.set(name, series.set(key, value + (isCounter(name) ? (series.get(key) ?? 0) : 0)));
  }

  private text(): string {
    const lines = [...this.families].flatMap(([name, series]) => [
      `# TYPE configmap_reload_${name} ${isCounter(name) ? 'counter' : 'gauge'}\n`,
      ...[...series].map(([labels, value]) => `configmap_reload_${name}{${labels}} ${value}\n`),
    ]);
    return lines.join('');
  }
}

function isCounter(name: string): boolean {
  return name.endsWith('_total');
}
