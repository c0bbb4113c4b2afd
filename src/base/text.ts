export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or library error, or of its cause. */
export function codeOf(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  return 'code' in error && typeof error.code === 'string' ? error.code : codeOf(error.cause);
}

/** Cuts the middle out of a long text: an error's cause is usually at one of its ends. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const gap = ' [...] ';
  const head = Math.ceil((limit - gap.length) / 2);
  const tail = limit - gap.length - head;
  const whole = (part: string): string => part.replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '?');
  return whole(text.slice(0, head)) + gap + whole(text.slice(text.length - tail));
}

export function formatBytes(bytes: number): string {
  const units = ['bytes', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

export const bothUnits = (bytes: number): string => `${formatBytes(bytes)} (${bytes} bytes)`;
