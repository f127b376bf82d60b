// argocd-image-updater's `test`: which tag would a rule choose?
import type { Command } from 'commander';
import type { Finding } from '../findings/types.js';
import { formatReference, repositoryOf } from '../image/reference.js';
import { SECRETS } from '../kube/resources.js';
import { CredentialForms } from '../registry/credentials/forms.js';
import { InputError } from '../system/errors.js';
import { chooseUpdate } from '../update/choose/choose.js';
import { Scanner } from '../update/choose/scanner.js';
import { Faults } from '../update/rules/faults.js';
import { imageRule, type ImageSettings } from '../update/rules/image-entry.js';
import type { Setting } from '../update/rules/settings.js';
import type { UpdateRule } from '../update/rules/types.js';
import {
  type ClusterFlags,
  commaList,
  type OutputFlags,
  repeatable,
  withClusterFlags,
  withOutputFlags,
} from './options.js';
import { finish } from './output.js';
import { registryFrom } from './registry-clients.js';
import { type RegistryFlags, withRegistryFlags } from './registry-flags.js';

interface Flags extends RegistryFlags, ClusterFlags, OutputFlags {
  semverConstraint?: string;
  updateStrategy?: string;
  allowTags?: string;
  ignoreTags?: string[];
  platforms?: string[];
  credentials?: string;
  rateLimit?: string;
}

export function define(command: Command): void {
  command
    .argument('<image>', 'the image, as in an image list: [HOST/]PATH[:CONSTRAINT]')
    .option('--semver-constraint <range>', 'only versions in this range')
    .option('--update-strategy <name>', 'semver (the default), newest-build, alphabetical, digest or another')
    .option('--allow-tags <filter>', 'only tags that match, as regexp:PATTERN')
    .option('--ignore-tags <glob>', 'leave out tags that match (repeatable)', repeatable)
    .option('--platforms <platforms>', 'what a tag must run on, such as linux/arm64', commaList)
    .option('--credentials <form>', 'pullsecret:NAMESPACE/NAME, secret:NAMESPACE/NAME#KEY, env:VARIABLE or ext:/PATH')
    .option('--rate-limit <count>', 'no effect: set limit in registries.conf')
    .option('--loglevel <level>', 'no effect')
    .option('--logformat <format>', 'no effect');
  withOutputFlags(withClusterFlags(withRegistryFlags(command))).action(test);
}

async function test(image: string, flags: Flags): Promise<void> {
  for (const name of ['rateLimit', 'loglevel', 'logformat'].filter((one) => one in flags)) {
    process.stderr.write(`lockstep: --${name.replace('L', '-l')} has no effect here\n`);
  }
  const { rule, warnings } = await ruleOf(image, flags);
  const readSecret = async (namespace: string, name: string): Promise<unknown> => {
    const cluster = await (await import('../kube/client.js')).connect(flags);
    return cluster.get(SECRETS, { namespace, name }).finally(() => cluster.close());
  };
  // The person at the terminal wrote the form, so all are allowed.
  const allowed = { allowEnv: true, allowExt: true, allowOtherNamespaces: true };
  const credentials = rule.pullSecret ? [new CredentialForms({ readSecret }).resolve(rule.pullSecret, allowed)] : [];
  const registry = registryFrom(flags, { readSecret });
  const choice = await chooseUpdate(rule, {}, { scanner: new Scanner(registry), credentials }).finally(() =>
    registry.close(),
  );
  const chosen = choice.next && formatReference(choice.next);
  const report = { version: 1 as const, changes: [], findings: [...warnings, ...choice.findings], image: chosen };
  const line = chosen
    ? `The latest image by this rule is ${chosen}`
    : `No tag of ${repositoryOf(rule.image)} was chosen.`;
  await finish(report, flags, { text: () => line, markdown: () => line, scope: '1 rule tested' });
}

async function ruleOf(image: string, flags: Flags): Promise<{ rule: UpdateRule; warnings: Finding[] }> {
  const given = (label: string, value: string | string[] | undefined): Setting | undefined =>
    value ? { label, text: String(value), ...(Array.isArray(value) && { items: value }) } : undefined;
  const settings: ImageSettings = {
    strategy: given('--update-strategy', flags.updateStrategy),
    filter: given('--allow-tags', flags.allowTags),
    ignore: given('--ignore-tags', flags.ignoreTags),
    platforms: given('--platforms', flags.platforms),
    'pull-secret': given('--credentials', flags.credentials),
  };
  const named = image.replace(/^[^=:]+=/, '');
  const text = flags.semverConstraint ? `${named.replace(/:[^/]*$/, '')}:${flags.semverConstraint}` : named;
  const faults = new Faults(undefined);
  const rule = await faults.attempt(() => imageRule({ label: 'the image', text }, settings, faults));
  if (!rule) throw new InputError(faults.findings.map(({ message, fix }) => `${message} ${fix}`).join('\n'));
  return { rule: { ...rule, origin: 'annotation' }, warnings: faults.findings };
}
