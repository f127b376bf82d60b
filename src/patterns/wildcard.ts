// Written out because a RegExp made from `*a*a*a*b` backtracks without bound, and re2js takes 14 ms to load.

/** Whether the whole text fits a pattern in which `*` is any run of characters and `?` is any one. */
export function matchesWildcard(pattern: string, text: string): boolean {
  if (!pattern.includes('?')) {
    // Nearly every pattern is a name or a prefix.
    const star = pattern.indexOf('*');
    if (star < 0) return pattern === text;
    if (star === pattern.length - 1) return text.startsWith(pattern.slice(0, -1));
  }
  return fits(
    [...pattern].map((step) => (step === '*' ? '**' : step)),
    text,
  );
}

/** Like `matchesWildcard`, but `*` stops at a `/` and only `**` crosses it. */
export function matchesPathWildcard(pattern: string, text: string): boolean {
  const [head = ''] = pattern.split(/[*?]/, 1);
  return text.startsWith(head) && fits(pattern.slice(head.length).match(/\*\*|./gsu) ?? [], text.slice(head.length));
}

/** Follows every way of matching at once, so the time is at most steps times characters. */
function fits(steps: readonly string[], text: string): boolean {
  const characters = [...text];
  // reached[n]: the steps so far can match the first n characters.
  const reached = new Uint8Array(characters.length + 1);
  reached[0] = 1;
  for (const step of steps) {
    if (step === '*' || step === '**') {
      characters.forEach((character, index) => {
        if (reached[index] && (step === '**' || character !== '/')) reached[index + 1] = 1;
      });
      continue;
    }
    for (let index = characters.length - 1; index >= 0; index--) {
      reached[index + 1] = reached[index] && (step === '?' || step === characters[index]) ? 1 : 0;
    }
    reached[0] = 0;
    if (!reached.includes(1)) return false;
  }
  return reached[characters.length] === 1;
}
