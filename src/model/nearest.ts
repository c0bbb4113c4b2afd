import { closest } from 'fastest-levenshtein';

/** " Did you mean ...?", to end a message about an unknown name. Empty when there are no names. */
export function didYouMean(name: string, known: readonly string[]): string {
  return known.length === 0 ? '' : ` Did you mean "${closest(name.slice(0, 200), known)}"?`;
}
