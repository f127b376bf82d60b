// One controller with both jobs, and all that it works on: three Applications in git, and three readers of a Secret.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { install } from '../lab/argo.js';
import { call, createAll, list, pathOf, reader, until } from '../lab/cluster.js';
import { pushImage, registry } from '../lab/registry.js';
import { BIN } from '../measure.js';
import { kustomize } from '../update/services.js';
import { ServedRemote } from './served-remote.js';

const NAMESPACE = 'argocd';
const NAMES = ['db', 'api', 'web'];
const SECRET = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: NAMESPACE, name: 'shared' } };
const PATIENCE = 240_000;
const tagOf = (round) => `1.${round}.0`;

export class World {
  round = 0;
  remote = new ServedRemote();
  /** A small disk of the controller's own, for its caches and temporary files. */
  disk = join(process.env.LOCKSTEP_LAB, 'disk');
  /** The controller's log since the round began. */
  log = [];
  #starts = join(process.env.LOCKSTEP_LAB, 'starts');
  /** How many updates the controller has announced. */
  claims = 0;

  /** With `pods`, each reader runs one, which notes the value that it has started with. */
  constructor({ pods, flags }) {
    Object.assign(this, { pods, flags });
  }

  async create() {
    mkdirSync(this.disk);
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=64m', 'none', this.disk]);
    writeFileSync(this.#starts, '');
    const services = NAMES.map((name) => {
      const image = `${registry.host}/${name}`;
      return kustomize({ name, image, url: this.remote.served, rule: { 'image-list': `app=${image}:~1` } });
    });
    await Promise.all(NAMES.map((name) => pushImage(name, tagOf(0), 1)));
    await this.remote.serve(Object.assign({}, ...services.map(({ files }) => files)));
    await install(NAMESPACE, [
      { ...SECRET, stringData: { value: 'value-0' } },
      ...services.map((one) => one.application),
    ]);
    await createAll(NAMES, (name) => this.#reader(name));
    await until('the readers run', () => this.#readersAreRight());
    this.start();
    await until('the controller is ready', () => this.isReady());
  }

  #reader(name) {
    const deployment = reader(NAMESPACE, name, {
      command: ['sh', '-c', `trap exit TERM; echo ${name} $VALUE >>/starts; sleep 99999 & wait`],
      env: [{ name: 'VALUE', valueFrom: { secretKeyRef: { name: 'shared', key: 'value' } } }],
      readinessProbe: { exec: { command: ['true'] }, periodSeconds: 1, timeoutSeconds: 60 },
      volumeMounts: [{ name: 'starts', mountPath: '/starts' }],
    });
    if (name !== 'db') deployment.metadata.annotations['lockstep/after'] = 'db';
    Object.assign(deployment.spec, { replicas: this.pods ? 1 : 0, revisionHistoryLimit: 1 });
    const volumes = [{ name: 'starts', hostPath: { path: this.#starts } }];
    Object.assign(deployment.spec.template.spec, { schedulerName: undefined, volumes });
    return deployment;
  }

  start() {
    const args = [BIN, 'controller', '--jobs=rotate,update', `--namespaces=${NAMESPACE}`, ...this.flags];
    const env = { ...process.env, POD_NAMESPACE: NAMESPACE, HOME: this.disk, TMPDIR: this.disk };
    const controller = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    this.controller = controller;
    createInterface(controller.stderr).on('line', (line) => {
      this.log.push(line);
      if (!line.includes('"message":"updated"')) return;
      assert.ok(this.remote.holds(JSON.parse(line).to), `announced, but not pushed: ${line}`);
      this.claims++;
    });
    controller.on('close', (status, signal) => {
      if (!controller.killed) throw new Error(`the controller ended (${signal ?? status}):\n${this.#recentLog()}`);
    });
  }

  async stop(signal) {
    this.controller.kill(signal);
    return (await once(this.controller, 'exit'))[0];
  }

  async isReady() {
    const response = await fetch('http://127.0.0.1:9090/readyz').catch(() => undefined);
    return (await response?.text()) !== undefined && response.ok;
  }

  /** A new tag for each image, and a new value. */
  async change() {
    const round = ++this.round;
    await Promise.all([
      ...NAMES.map((name) => pushImage(name, tagOf(round), 1)),
      call('PATCH', pathOf(SECRET), { stringData: { value: `value-${round}` } }),
    ]);
  }

  until(what, holds) {
    return until(what, holds, 50, PATIENCE).catch((error) => {
      throw new Error(`round ${this.round}: ${error.message}\n${this.#recentLog()}`);
    });
  }

  /** Waits until all has followed the change, and requires that nothing was lost, claimed falsely or done twice. */
  async settle() {
    const tag = tagOf(this.round);
    await this.until('git has the new tags', async () => (await this.remote.filesWith(`:${tag}`)) === NAMES.length);
    await this.until('the readers have the new value', () => this.#readersAreRight());
    this.remote.requireOthersCommits();
    assert.ok(!this.log.some((line) => /value-\d/.test(line)), 'a secret value is in the log');
    this.log = [];
    registry.requests = [];
  }

  async #readersAreRight() {
    const deployments = await list('apps/v1', 'Deployment', NAMESPACE);
    const patches = deployments.map(({ metadata }) => metadata.generation - 1);
    assert.ok(
      Math.max(...patches) <= this.round,
      `${patches} patches for ${this.round} changes:\n${this.#recentLog()}`,
    );
    if (Math.min(...patches) < this.round) return false;
    if (!this.pods) return true;
    const starts = readFileSync(this.#starts, 'utf8').split('\n').slice(0, -1);
    assert.equal(new Set(starts).size, starts.length, `a reader started twice with one value: ${starts}`);
    const fresh = starts.filter((line) => line.endsWith(` value-${this.round}`));
    assert.ok(
      this.round === 0 || !fresh[0] || fresh[0].startsWith('db'),
      `a client restarted before its server: ${fresh}`,
    );
    return fresh.length === NAMES.length && (await list('v1', 'Pod', NAMESPACE)).length === NAMES.length;
  }

  #recentLog() {
    return this.log.slice(-30).join('\n');
  }
}
