// Detects a file's format from its bytes, never from its name.
import { decodeFile } from '../base/decode-text.ts';
import { isSecretKey } from '../base/redact.ts';
import { remark, type Sheet, unreadable, withinLimits } from './sheet.ts';
import { translated } from './tools/translate.ts';

const saveAsUtf8 = 'Save it as "CSV UTF-8" or as XLSX.';

/** Western text has only scattered letters beyond ASCII. Runs of them mean another script, which would be garbled. */
const garbled = /[^\0-\x7f]{3}|[\x81\x8d\x8f\x90\x9d]/;

/** `guessed` is true if the file is not Unicode. Undefined if the bytes are not text that we can read. */
function decode(bytes: Buffer): { text: string; guessed: boolean } | undefined {
  try {
    const { text, encoding } = decodeFile(bytes, { otherwise: 'windows-1252' });
    const guessed = encoding === 'windows-1252';
    return text.slice(0, 8).includes('\0') || (guessed && garbled.test(text)) ? undefined : { text, guessed };
  } catch {
    return undefined;
  }
}

function noteGuess(sheet: Sheet): void {
  sheet.warnings.push(
    remark(null, `It is not UTF-8, and was read as Windows-1252. If letters are wrong: ${saveAsUtf8}`),
  );
  for (const { row, headers, values } of sheet.entries) {
    const header = headers.find(
      (each, index) => isSecretKey(each) && /[^ -~]/.test(JSON.stringify(values[index] ?? '')),
    );
    if (header)
      sheet.mistakes.push(
        remark(row, `It has a sign beyond ASCII, and the file's encoding is unknown. ${saveAsUtf8}`, header),
      );
  }
}

async function readText(whole: string): Promise<Sheet> {
  const text = whole.replace(/^```\w*[ \t]*$/gm, '');
  const first = /^[ \t]*(?!\/\/)[^#\s].*/m.exec(text)?.[0].trim() ?? '';
  const { bestSeparator, readDelimited } = await import('./delimited.ts');
  const isDocument = /^([[{]|---|%YAML|- |-$|["']?[\w .~-]+["']?\s*:(\s|$))/.test(first);
  if (!isDocument) return readDelimited(text);
  // A table's title may look like the start of a document.
  const sheet = (await import('./documents.ts')).readDocuments(text);
  return sheet.entries.length === 0 && bestSeparator(text).score > 1 && !/^[[{]\s*["{]/m.test(text)
    ? readDelimited(text)
    : sheet;
}

async function readAny(bytes: Buffer, sheetName: string | undefined): Promise<Sheet> {
  const start = bytes.toString('hex', 0, 4);
  if (start === '504b0304') return (await import('./workbook.ts')).readWorkbook(bytes, sheetName);
  if (start === 'd0cf11e0')
    return unreadable('This is an old XLS workbook, or one with a password. Save it as XLSX without one, or as CSV.');
  if (sheetName !== undefined) return unreadable('Only an XLSX workbook has sheets. Leave out --sheet.');
  const decoded = decode(bytes);
  if (!decoded) return unreadable(`It is not text in UTF-8, UTF-16 or Windows-1252. ${saveAsUtf8}`);
  if (decoded.text.trim() === '') return unreadable('The file is empty.');
  const sheet = await readText(decoded.text);
  if (decoded.guessed) noteGuess(sheet);
  return sheet;
}

export function readFile(bytes: Buffer, sheetName?: string): Promise<Sheet> {
  return withinLimits(async () => translated(await readAny(bytes, sheetName)));
}
