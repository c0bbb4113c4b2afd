import { type CallOptions, type Connection, path } from './connection.ts';

export interface ConsoleCalls {
  /** A WebSocket's address, good for 30 seconds. Binary frames are the serial port's bytes; a text frame says why it ends. */
  url(node: string, options?: CallOptions): Promise<string>;
}

export function consoleCalls({ url, request }: Connection): ConsoleCalls {
  return {
    async url(node, options) {
      const base = path`/wrought/v1/nodes/${node}/console`;
      const { ticket } = await request<{ ticket: string }>('POST', `${base}-tickets`, options);
      return `${url.replace(/^http/, 'ws')}${base}?ticket=${ticket}`;
    },
  };
}
