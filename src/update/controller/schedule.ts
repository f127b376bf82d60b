// Which Applications are checked together, and when. It does no I/O.
import { groupBy, remember } from '../../system/collections.js';
import type { Managed } from './managed.js';

interface Numbered {
  number: number;
}

/** A wish for a check, with answers no older than those of `round`. */
export interface Wish<Round> {
  round: Round;
  urgent: boolean;
  /** How many checks in a row have failed for it. */
  failures?: number;
}

/** One pass's right to write some of an Application's images. */
export interface Claim<Round> {
  application: Managed;
  wish: Wish<Round>;
  /** False if it is only for the images that a hint named. */
  whole: boolean;
  /** It shrinks when a hint takes an image over, so that an older answer is never written over a newer one. */
  repositories: Set<string>;
}

export interface Pass<Round> {
  lane: string;
  urgent: boolean;
  round: Round;
  claims: Claim<Round>[];
}

interface State<Round> {
  whole?: Wish<Round>;
  hinted: Map<string, Wish<Round>>;
  claims: Set<Claim<Round>>;
  /** The newest that a pass has begun with. A wish that was made earlier must not bring older answers after it. */
  round?: Round;
}

export class Schedule<Round extends Numbered> {
  private readonly states = new Map<Managed, State<Round>>();

  get isIdle(): boolean {
    return this.states.size === 0;
  }

  /** Asks for all of an Application's images, or for some. Wishes that meet before a pass begins become one. */
  want(application: Managed, wish: Wish<Round>, repositories?: Iterable<string>): void {
    const state = remember(this.states, application, (): State<Round> => ({ hinted: new Map(), claims: new Set() }));
    if (!repositories) state.whole = merged(state.whole, wish);
    for (const repository of repositories ?? [])
      state.hinted.set(repository, merged(state.hinted.get(repository), wish));
    this.tidy(application, state);
  }

  /** Its rules have changed or gone, so nothing that is under way for it may be written. Gives the images left undone. */
  drop(application: Managed): string[] {
    const { hinted, claims = [] } = this.states.get(application) ?? {};
    const undone = [...(hinted?.keys() ?? []), ...[...claims].flatMap(({ repositories }) => [...repositories])];
    for (const claim of claims) claim.repositories.clear();
    this.states.delete(application);
    return undone;
  }

  /** False once the Application is dropped. */
  holds(claim: Claim<Round>): boolean {
    return this.states.get(claim.application)?.claims.has(claim) ?? false;
  }

  release(claim: Claim<Round>): void {
    const state = this.states.get(claim.application);
    state?.claims.delete(claim);
    if (state) this.tidy(claim.application, state);
  }

  /** Asks again for what is left of a claim. Its round has the answer by now. */
  resume(claim: Claim<Round>, round: Round): void {
    const { application, wish, whole, repositories } = claim;
    this.want(application, { ...wish, round }, whole ? undefined : repositories);
    this.release(claim);
  }

  /** Claims all that can begin now: at most one urgent and one other pass for each lane. */
  take(isOpen: (lane: string, urgent: boolean) => boolean): Pass<Round>[] {
    const claims = [...this.states].flatMap(([application, state]) => claim(application, state, isOpen) ?? []);
    const groups = groupBy(claims, ({ application, wish }) => `${wish.urgent} ${application.lane}`);
    return [...groups.values()].map((group) => {
      const states = group.flatMap(({ application }) => this.states.get(application) ?? []);
      const { round: wished, urgent } = group.map(({ wish }) => wish).reduce(merged);
      const round = states.flatMap((state) => state.round ?? []).reduce(newer, wished);
      for (const state of states) state.round = round;
      return { lane: group[0].application.lane, urgent, round, claims: group };
    });
  }

  private tidy(application: Managed, { whole, hinted, claims }: State<Round>): void {
    if (!whole && hinted.size + claims.size === 0) this.states.delete(application);
  }
}

function newer<Round extends Numbered>(one: Round, other: Round): Round {
  return one.number > other.number ? one : other;
}

function merged<Round extends Numbered>(earlier: Wish<Round> | undefined, wish: Wish<Round>): Wish<Round> {
  if (!earlier) return wish;
  const round = newer(earlier.round, wish.round);
  return {
    round,
    urgent: earlier.urgent || wish.urgent,
    failures: Math.min(earlier.failures ?? 0, wish.failures ?? 0),
  };
}

/** A hint overtakes a check of the whole Application, and waits only for an earlier hint for the same image. */
function claim<Round extends Numbered>(
  application: Managed,
  state: State<Round>,
  isOpen: (lane: string, urgent: boolean) => boolean,
): Claim<Round> | undefined {
  const running = [...state.claims];
  const isHinted = (repository: string): boolean =>
    running.some(({ whole, repositories }) => !whole && repositories.has(repository));
  const hints = [...state.hinted].filter(([repository]) => !isHinted(repository));
  let made: Claim<Round>;
  if (hints.length > 0) {
    if (!isOpen(application.lane, true)) return undefined;
    const repositories = new Set(hints.map(([repository]) => repository));
    const wish = hints.map(([, one]) => one).reduce(merged);
    for (const repository of repositories) {
      state.hinted.delete(repository);
      for (const other of running) other.repositories.delete(repository);
    }
    made = { application, wish, whole: false, repositories };
  } else {
    const wish = state.whole;
    if (!wish || running.some(({ whole }) => whole) || !isOpen(application.lane, wish.urgent)) return undefined;
    state.whole = undefined;
    const repositories = new Set([...application.repositories].filter((repository) => !isHinted(repository)));
    made = { application, wish, whole: true, repositories };
  }
  state.claims.add(made);
  return made;
}
