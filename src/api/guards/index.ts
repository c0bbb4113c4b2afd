export { guardHostAndOrigin } from './host-and-origin.ts';
export { checkListenAddress } from './listen-address.ts';
export { type ListenerOptions, listenerOptions } from './listener-options.ts';
