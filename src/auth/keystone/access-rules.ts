/**
 * Whether a path fits the pattern of an application credential's access rule. `*` and `{name}` stand for text without a
 * slash, and `**` for anything. A user writes the pattern, so it is not run as a regular expression.
 */
export function pathFits(pattern: string, path: string): boolean {
  if (path.length > 1024) return false;
  // The lengths of the path's beginnings that fit the pattern so far, in rising order.
  let ends = [0];
  for (const part of pattern.match(/\*\*?|\{[^}]*\}|[^*{]+|\{/g) ?? []) {
    const from = new Set(ends);
    const isWild = /^(\*|\{.*\})$/s.test(part);
    if (part !== '**' && !isWild) {
      ends = ends.filter((end) => path.startsWith(part, end)).map((end) => end + part.length);
      continue;
    }
    ends = [];
    for (let at = 0, open = false; at <= path.length; at++) {
      if (open || (!isWild && from.has(at))) ends.push(at);
      open = (open || from.has(at)) && !(isWild && path[at] === '/');
    }
  }
  return ends.includes(path.length);
}
