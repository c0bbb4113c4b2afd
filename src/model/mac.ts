/** The one stored form of a MAC address, or null for anything but six colon-separated octets. */
export function normalizeMac(text: string): string | null {
  return /^[0-9a-f]{2}(:[0-9a-f]{2}){5}$/i.test(text) ? text.toLowerCase() : null;
}
