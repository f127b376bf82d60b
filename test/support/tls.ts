import 'reflect-metadata';
import { KeyObject, randomUUID, webcrypto } from 'node:crypto';
import net from 'node:net';
import * as x509 from '@peculiar/x509';
import { serve } from './http.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const newKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);

/** A private certificate authority. `issue(...hosts)` gives the `key` and `cert` of a server. */
export async function newAuthority() {
  const [keys, name] = [await newKeys(), `CN=${randomUUID()}`];
  const create = async (subject, publicKey, extensions) => {
    const validity = { notBefore: new Date(Date.now() - 3_600_000), notAfter: new Date(Date.now() + 86_400_000) };
    const signing = { issuer: name, signingKey: keys.privateKey, signingAlgorithm: ALGORITHM };
    const fields = { serialNumber: '01', subject, publicKey, extensions, ...validity, ...signing };
    return `${(await x509.X509CertificateGenerator.create(fields, webcrypto)).toString('pem')}\n`;
  };
  return {
    pem: await create(name, keys.publicKey, [new x509.BasicConstraintsExtension(true, undefined, true)]),
    async issue(...hosts) {
      const own = await newKeys();
      const names = hosts.map((value) => ({ type: net.isIP(value) ? 'ip' : 'dns', value }));
      return {
        cert: await create('CN=server', own.publicKey, [new x509.SubjectAlternativeNameExtension(names)]),
        key: KeyObject.from(own.privateKey).export({ type: 'pkcs8', format: 'pem' }),
      };
    },
  };
}

/** A proxy that joins every tunnel to one loopback server, whatever host is asked for. `tunnels` lists the requests. */
export async function proxyTo({ server }) {
  const proxy = { ...(await serve((_, response) => response.end('not tunnelled'))), tunnels: [] };
  proxy.server.on('connect', (request, socket) => {
    proxy.tunnels.push(request);
    const upstream = net.connect(server.address().port, '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 Connected\r\n\r\n');
      socket.pipe(upstream).pipe(socket);
    });
    for (const [one, other] of [
      [socket, upstream],
      [upstream, socket],
    ]) {
      one.on('error', () => undefined).on('close', () => other.destroy());
    }
  });
  return proxy;
}
