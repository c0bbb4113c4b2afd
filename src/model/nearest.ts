import { closest, distance } from 'fastest-levenshtein';

/** " Did you mean ...?", to end a message about an unknown name. Empty when there are no names. */
export function didYouMean(name: string, known: readonly string[]): string {
  return known.length === 0 ? '' : ` Did you mean "${closest(name.slice(0, 200), known)}"?`;
}

/** Whether one letter is missing, added or wrong, or two neighbours are swapped. */
function isOneSlipFrom(word: string, name: string): boolean {
  if (word === name || Math.abs(word.length - name.length) > 1) return false;
  const at = name.split('').findIndex((letter, index) => letter !== word[index]);
  const swapped = word.slice(0, at) + word.charAt(at + 1) + word.charAt(at) + word.slice(at + 2);
  return swapped === name || distance(word, name) === 1;
}

const lettersOf = (name: string): string => name.toLowerCase().replace(/[^a-z\d]/g, '');

/** The name of which this is a misspelling, where unknown names are allowed. Case and punctuation don't count. */
export function misspeltAs(name: string, known: readonly string[]): string | undefined {
  const word = lettersOf(name);
  return known.find((each) => isOneSlipFrom(word, lettersOf(each)));
}
