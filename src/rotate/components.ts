/**
 * The strongly connected components of a graph, each after all that it points to (Tarjan).
 * It keeps its own stack, since a chain may be thousands long.
 */
export function components<Node>(nodes: Iterable<Node>, next: (node: Node) => readonly Node[]): Node[][] {
  const found: Node[][] = [];
  const open: Node[] = [];
  /** A node's place in `open`; Infinity once its component is found. */
  const places = new Map<Node, number>();
  const enter = (node: Node): { place: number; lowest: number; rest: Node[] } => {
    const place = open.push(node) - 1;
    places.set(node, place);
    return { place, lowest: place, rest: [...next(node)] };
  };
  for (const root of nodes) {
    const path = places.has(root) ? [] : [enter(root)];
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const node = top.rest.pop();
      if (node !== undefined) {
        const place = places.get(node);
        if (place === undefined) path.push(enter(node));
        else top.lowest = Math.min(top.lowest, place);
        continue;
      }
      path.pop();
      const parent = path.at(-1);
      if (parent) parent.lowest = Math.min(parent.lowest, top.lowest);
      if (top.lowest < top.place) continue;
      const component = open.splice(top.place);
      for (const member of component) places.set(member, Infinity);
      found.push(component);
    }
  }
  return found;
}
