// Reads whole numbers as people and spreadsheets write them. "1,500" is 1.5 in some countries, so it is never guessed.
import { invalid } from '../model/errors.ts';

export const countFields = /^properties\.(cpus|memory_mb|local_gb)$|^driver_info\.(ipmi|snmp)_port$|^bmc_port$/;

/** The sign that a sheet puts between thousands, if its numbers show it. */
export type ThousandsMark = ',' | '.' | undefined;

/** The thousands separator, if this cell leaves no doubt about it. Only a disk's size can have a fraction. */
export function markShownBy(field: string, word: string): ThousandsMark {
  const [, first, second] = /^[1-9]\d{0,2}([,.])\d{3}(?:\1\d{3})*([,.]\d{1,2})?$/.exec(word) ?? [];
  const isOnlyReading = word.length > 7 || second || (!/_gb$|\.size$/.test(field) && !word.endsWith('000'));
  if (first && isOnlyReading && first !== second?.[0]) return first as ThousandsMark;
  const decimal = /^\d+([,.])\d{1,2}$/.exec(word)?.[1];
  return decimal === undefined ? undefined : decimal === ',' ? '.' : ',';
}

/** Undefined for text that is no whole number. Throws for one that can be read in two ways. */
export function wholeNumber(field: string, word: string, ofSheet: ThousandsMark): number | undefined {
  const mark = markShownBy(field, word) ?? ofSheet;
  const [, separator] = /^[1-9]\d{0,2}([,.'’ _])\d{3}(?:\1\d{3})*(?:[,.]\d{1,2})?$/.exec(word) ?? [];
  const isInDoubt = separator === ',' || separator === '.';
  if (isInDoubt && !mark)
    throw invalid(`In ${word}, the "${separator}" could stand before decimals or between thousands. Leave it out.`);
  const bare = separator && (!isInDoubt || separator === mark) ? word.replaceAll(separator, '') : word;
  const number = /^\d{1,15}([.,]0{1,3}|([.,]\d+)?e\+?\d{1,2})?$/i.test(bare) ? Number(bare.replace(',', '.')) : NaN;
  return Number.isSafeInteger(number) ? number : undefined;
}
