export { guardHostAndOrigin } from './host-and-origin.ts';
export { checkListenAddress } from './listen-address.ts';
export { type Listener, type ListenerOptions, listenerOptions } from './listener-options.ts';
