const GROUP = /\$(?:\$|\{(\w+)\}|(\w+))/g;

/** The groups that a template in the form of Go's `Regexp.Expand` names: `$1`, `$name`, `${name}`. */
export function groupsIn(template: string): string[] {
  return [...template.matchAll(GROUP)].flatMap(([, braced, bare]) => braced ?? bare ?? []);
}

export function expandSortKey(template: string, valueOf: (group: string | number) => string | null): string {
  return template.replace(GROUP, (_, braced?: string, bare?: string) => {
    const group = braced ?? bare;
    return group === undefined ? '$' : (valueOf(/^\d+$/.test(group) ? Number(group) : group) ?? '');
  });
}
