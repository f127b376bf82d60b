import { BlockList, isIP } from 'node:net';

export function isLoopback(hostname: string): boolean {
  const host = unbracketed(hostname).toLowerCase();
  return (
    host === 'localhost' || host.endsWith('.localhost') || host === '::1' || (isIP(host) === 4 && /^127\./.test(host))
  );
}

/** The proxy for a URL by Go's rules, which kubectl and Docker follow: loopback is direct, and NO_PROXY takes CIDR. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const secure = url.protocol === 'https:';
  const proxy = secure ? env.HTTPS_PROXY || env.https_proxy : env.HTTP_PROXY || env.http_proxy;
  if (!proxy || isLoopback(url.hostname)) return undefined;
  const [host, port] = [unbracketed(url.hostname), url.port || (secure ? '443' : '80')];
  const exceptions = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(/[\s,]+/);
  if (exceptions.some((entry) => entry !== '' && exempts(entry, host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function exempts(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, network, bits] = /^(.+)\/(\d{1,3})$/.exec(entry) ?? [];
  if (network) return inRange(host, network, Number(bits));

  const [, name = entry, onlyPort = port] = (isIP(entry) ? undefined : /^(.+):(\d+)$/.exec(entry)) ?? [];
  const domain = unbracketed(name).replace(/^\*(?=\.)/, '');
  if (onlyPort !== port) return false;
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inRange(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (!version || isIP(host) !== version || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const range = new BlockList();
  range.addSubnet(network, bits, family);
  return range.check(host, family);
}

function unbracketed(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}
