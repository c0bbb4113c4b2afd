import type { Images } from '../interfaces/images.ts';

export function createImages(_options: object): Images & { close(): Promise<void> } {
  return { close: async () => {} };
}
