import type { Finding, Report } from '../findings/types.js';
import { Gate, type GateOptions } from '../gate/gate.js';
import { loadPolicies } from '../gate/policies.js';
import { formatReference } from '../image/reference.js';
import type { KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';
import { uniqueBy } from '../system/collections.js';
import { InputError } from '../system/errors.js';
import { assertHoldsObjects, CLUSTER, readBase } from './base.js';
import { pairPlacements } from './changes.js';
import { imagelessContainers } from './imageless.js';
import { STANDARD_INPUT } from './input/read.js';
import { readVersion, type Version, type VersionOptions } from './input/version.js';
import { describe } from './moves.js';
import { unrenderedReleases } from './operators.js';
import { manifestsOf, placementsOf, variantsOf } from './release.js';
import { secretsRequiredSince, unguardedSecrets } from './secrets.js';
import { inconsistentSources } from './sources.js';
import { splitUpgrades, stopsItsPods, upgradesFrom } from './split.js';

export interface CheckRequest extends Pick<GateOptions, 'registry' | 'trust' | 'platforms'>, VersionOptions {
  paths: readonly string[];
  base?: string;
  policies: readonly string[];
  /** Given if the base or a policy is `cluster`. */
  cluster?: KubeClient;
  onProgress?: (judged: number, total: number) => void;
}

export interface CheckReport extends Report {
  /** How many distinct images were checked. */
  images: number;
}

type Judging = Pick<CheckRequest, 'registry' | 'trust' | 'platforms' | 'policies' | 'cluster' | 'base' | 'onProgress'>;

export async function runCheck(request: CheckRequest): Promise<CheckReport> {
  const { upgrade, base } = await observe(request);
  return judgeVersions(upgrade, base, request);
}

/** Checks objects that are rendered already against what runs in a cluster. */
export async function checkAgainstCluster(
  manifests: Manifest[],
  request: Omit<Judging, 'base'> & { cluster: KubeClient },
): Promise<CheckReport> {
  const { liveCounterparts } = await import('./cluster-base.js');
  const parts = [{ input: 0, place: '', rendered: true, manifests }];
  const upgrade: Version = { parts, applications: [], findings: [], counts: [manifests.length] };
  const base = { ...upgrade, parts: await liveCounterparts(parts, request.cluster) };
  return judgeVersions(upgrade, base, { ...request, base: CLUSTER });
}

async function judgeVersions(upgrade: Version, base: Version | undefined, request: Judging): Promise<CheckReport> {
  const gate = await gateFor(upgrade, request);
  const placements = placementsOf(upgrade.parts);
  const pairs = base ? pairPlacements(placementsOf(base.parts), placements) : [];
  const [described, verdicts, shadowed] = await Promise.all([
    Promise.all(pairs.map((pair) => describe(pair, request.registry))),
    judgeAll([...new Set(placements.map(({ manifest }) => manifest))], gate, request.onProgress),
    shadowedValues(upgrade, base, gate),
  ]);
  for (const manifest of manifestsOf(upgrade.parts)) {
    verdicts.set(manifest, [...(verdicts.get(manifest) ?? []), ...imagelessContainers(manifest)]);
  }
  const blocked = new Set([...verdicts].flatMap(([{ object }, found]) => (found.some(stopsItsPods) ? [object] : [])));

  const findings = [
    ...described.flatMap(({ finding }) => finding ?? []),
    ...[...verdicts.values()].flat(),
    ...shadowed,
    ...inconsistentSources(placements),
    ...(await betweenWorkloads(upgrade, base, blocked, request)),
    ...upgrade.findings,
    ...unrenderedReleases(manifestsOf(upgrade.parts)),
    ...gate.notes(),
  ];
  return {
    version: 1,
    changes: described.flatMap(({ change }) => change ?? []),
    findings: uniqueBy(findings, (finding) => JSON.stringify(finding)),
    images: new Set(placements.map(({ image, use }) => (image ? formatReference(image) : use.text))).size,
  };
}

async function observe(request: CheckRequest): Promise<{ upgrade: Version; base?: Version }> {
  const { paths, cluster } = request;
  if (paths.length === 0) throw new InputError('there is no path to check');
  if ([...paths, request.base].filter((path) => path === STANDARD_INPUT).length > 1) {
    throw new InputError('standard input can be read only once');
  }
  // To find an object in the cluster, its namespace must be known: like kubectl, take the context's.
  const options = {
    ...request,
    soundDefinitions: new Set<string>(),
    namespace: request.namespace ?? (request.base === CLUSTER ? cluster?.namespace : undefined),
  };
  const upgrade = await readVersion(paths, options);
  assertHoldsObjects(paths, upgrade);
  const base =
    request.base === undefined ? undefined : await readBase({ base: request.base, paths, upgrade, cluster }, options);
  const { valuesFiles, set, setString, setFile } = request.helm ?? {};
  if (!upgrade.charts && !base?.charts && [valuesFiles, set, setString, setFile].some((given) => given?.length)) {
    throw new InputError("values were given, but no chart takes them; an Application's chart takes only its own");
  }
  return { upgrade, base };
}

async function gateFor(upgrade: Version, { policies, cluster, registry, trust, platforms }: Judging): Promise<Gate> {
  const sources = {
    paths: policies.filter((path) => path !== CLUSTER),
    ...(policies.includes(CLUSTER) && { cluster }),
  };
  const objects = manifestsOf(upgrade.parts).map(({ object }) => object);
  const loaded = policies.length > 0 ? await loadPolicies(sources) : undefined;
  return new Gate({ policies: loaded, objects, cluster, registry, trust, platforms });
}

async function judgeAll(
  manifests: Manifest[],
  gate: Gate,
  onProgress: CheckRequest['onProgress'],
): Promise<Map<Manifest, Finding[]>> {
  let judged = 0;
  onProgress?.(judged, manifests.length);
  const judge = async (manifest: Manifest): Promise<[Manifest, Finding[]]> => {
    const findings = await gate.judge(manifest);
    onProgress?.(++judged, manifests.length);
    return [manifest, findings];
  };
  return new Map(await Promise.all(manifests.map(judge)));
}

async function shadowedValues(upgrade: Version, base: Version | undefined, gate: Gate): Promise<Finding[]> {
  if (upgrade.applications.length === 0) return [];
  const { noShadows, shadowFindings } = await import('../argocd/shadow-findings.js');
  const typed = new Map(base?.applications.flatMap(({ shadows }) => [...shadows.typed]));
  const options = { gate, base: { ...noShadows([]), typed } };
  return (await Promise.all(upgrade.applications.map(({ shadows }) => shadowFindings(shadows, options)))).flat();
}

/** What follows from who needs whom, and from the Secrets that workloads share. */
async function betweenWorkloads(
  upgrade: Version,
  base: Version | undefined,
  blocked: ReadonlySet<KubeObject>,
  request: Judging,
): Promise<Finding[]> {
  const earlier = base && manifestsOf(base.parts);
  const upgrades = upgradesFrom(earlier, request.base === CLUSTER);
  const context =
    request.cluster && blocked.size > 0
      ? await (await import('./cluster-base.js')).liveContext(manifestsOf(upgrade.parts), blocked, request.cluster)
      : [];
  const newlyRequired = earlier && secretsRequiredSince(earlier);
  const findings: Finding[][] = [];
  for (const manifests of variantsOf(upgrade.parts)) {
    if (manifests.some(({ object }) => blocked.has(object))) {
      findings.push(splitUpgrades({ manifests, context, blocked, upgrades }));
    }
    findings.push(await unguardedSecrets(manifests), newlyRequired?.(manifests) ?? []);
  }
  return findings.flat();
}
