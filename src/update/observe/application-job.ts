import { type Application, APPLICATIONS, locationOf, parseApplication } from '../../argocd/application.js';
import { openSources } from '../../argocd/open-source.js';
import type { Projects } from '../../argocd/project.js';
import type { Finding, Subject } from '../../findings/types.js';
import type { KubeClient } from '../../kube/client.js';
import { liveManifest, type Manifest, manifestsIn } from '../../manifests/manifest.js';
import { uniqueBy } from '../../system/collections.js';
import { imageUses } from '../../workloads/images.js';
import { objectionTo } from '../plan/confirm.js';
import type { Place } from '../plan/draft.js';
import { applicationRules } from '../rules/application.js';
import type { ApplicationRules } from '../rules/types.js';
import type { Renders } from '../targets/renders.js';
import { currentOf, isImageOf } from '../targets/site.js';
import { type Claim, claimSites } from '../targets/sites.js';
import { Survey } from '../targets/survey.js';
import { valueLayersOf } from '../targets/value-layers.js';
import type { Access } from './access.js';
import { caveatsOf, pushedAstray } from './caveats.js';
import { hiddenValues } from './hidden-values.js';
import { findingFor, type Job, type Observation, type Slot } from './job.js';
import { type Opened, placeOf, placesWritten, textUnder, versionWith } from './opened.js';
import type { Origin, View } from './origins.js';
import { requireAllowed, repositoriesOf } from './write-back.js';

export interface ApplicationContext {
  projects: Projects;
  imageUpdaters: readonly Manifest[];
  renders: Renders;
  access: Access;
  argocdNamespace: string;
  /** Where the Applications are: in a folder's files, or in a cluster. */
  home: Origin | KubeClient;
  pushes: boolean;
}

export class ApplicationJob implements Job {
  readonly name: string;
  readonly subject: Subject;
  /** The file of a folder that holds it. */
  private readonly path: string | undefined;
  private observed = false;

  constructor(
    private readonly discovered: Application,
    private readonly context: ApplicationContext,
  ) {
    const [{ home }, file] = [context, discovered.document?.source.file];
    this.name = discovered.name;
    this.subject = discovered.subject;
    this.path = file && 'tree' in home ? home.pathOf(file) : undefined;
  }

  async observe(view: View): Promise<Observation> {
    const findings: Finding[] = [];
    try {
      const found = await this.read(view);
      const rules = found && (await applicationRules(found.application.manifest, this.context.imageUpdaters));
      findings.push(...(rules?.findings ?? []));
      if (!found || !rules?.rules.length) return { slots: [], findings };

      const opened = await this.open(found.application, found.spec, rules, view);
      const { claims, faults } = await claimSites(opened.surveys, rules.rules, opened.writing);
      findings.push(...[...faults].map(([rule, fault]) => findingFor(fault, rule)));
      findings.push(...(await hiddenValues(opened, claims, this.context.access)));
      if (this.context.pushes) findings.push(...claims.flatMap((claim) => pushedAstray(opened, claim, view)));
      const slots = new Map(claims.map((claim) => [this.slotOf(opened, claim, view), claim]));
      return { slots: [...slots.keys()], findings, objection: (updates) => objectionTo(updates, opened, slots) };
    } catch (error) {
      const whose = { subject: this.discovered.subject, location: locationOf(this.discovered) };
      return { slots: [], findings: [...findings, findingFor(error, whose)] };
    }
  }

  /** The Application as it is now, and its own document if that can be edited. Undefined if it is gone. */
  private async read(view: View): Promise<{ application: Application; spec?: Place } | undefined> {
    const { discovered, observed, path } = this;
    const { home, argocdNamespace } = this.context;
    const reparsed = (manifest: Manifest): Application => ({
      ...parseApplication(manifest, argocdNamespace),
      owner: discovered.owner,
    });
    this.observed = true;
    if (!('tree' in home)) {
      const { name, namespace, manifest } = discovered;
      const object = observed ? await home.get(APPLICATIONS, { namespace, name }) : manifest.object;
      const application = object && reparsed(liveManifest(object));
      return application && { application, spec: { live: application } };
    }
    if (!discovered.document || path === undefined) return { application: discovered };

    const tree = view.treeOf(home);
    const documents = tree.documents(path);
    const offset = discovered.document.root.start;
    for (const document of [...documents.filter(({ root }) => root.start === offset), ...documents]) {
      const [manifest] = manifestsIn(document);
      const { kind, metadata } = manifest?.object ?? {};
      if (!manifest || kind !== 'Application' || metadata?.name !== discovered.name) continue;
      if (metadata.namespace !== discovered.subject.namespace) continue;
      return { application: { ...reparsed(manifest), document }, spec: { tree, path, offset: document.root.start } };
    }
    return undefined;
  }

  private async open(
    application: Application,
    spec: Place | undefined,
    rules: ApplicationRules,
    view: View,
  ): Promise<Opened> {
    const { projects, renders, access, pushes, home } = this.context;
    const { explicit, method: named } = rules.writeBack;
    // In a folder everything is a file, so a target counts even where no method is named.
    const method = !explicit && 'tree' in home && (rules.writeBack.target || !spec) ? 'git' : named;
    const target = method === 'git' ? rules.writeBack.target : undefined;
    const writeBack = { ...rules.writeBack, method };
    requireAllowed(application, writeBack, projects);
    const repositories = await repositoriesOf(application, writeBack, { view, access, pushes });
    const sources = await openSources(application, repositories);
    const surveys = sources.map((source) => new Survey(source, target, renders));
    return { application, rules, writing: { method, target, spec }, repositories, surveys, renders };
  }

  private slotOf(opened: Opened, claim: Claim, view: View): Slot {
    const { application, rules, writing } = opened;
    const { rule, site, survey } = claim;
    const place = site.winner && placeOf(site.winner, writing);
    const files = [place, ...placesWritten(claim)].flatMap((one) => (one && 'tree' in one ? [one] : []));
    const { pushBranch, pullRequest } = rules.writeBack;
    return {
      job: this,
      rule,
      text: site.text,
      current: currentOf(rule, site),
      anchor: place && site.winner && { place, path: site.winner.path },
      layers: valueLayersOf(site),
      files: uniqueBy(files, ({ tree, path }) => `${tree.root}/${path}`),
      route: { pushBranch, pullRequest },
      application,
      imageUpdater: rules.imageUpdater,
      namespace: application.namespace,
      caveats: caveatsOf(opened, claim, view),
      assign: (next) => site.assign(next),
      versionWith: (file, text) => versionWith(opened, claim, file, text),
      reading: {
        files: [...files, ...site.layers.flatMap(({ holder }) => holder.file ?? [])],
        textUnder: (draft) => textUnder(draft, opened, claim),
      },
      workloads: async () =>
        (await survey.objects())
          .map(({ object }) => object)
          .filter((object) =>
            imageUses(object).some(({ text }) => text === site.text || (!site.text && isImageOf(rule, text))),
          ),
    };
  }
}
