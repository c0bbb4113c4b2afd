// The page finds itself from the address of its script, so that a proxy can serve the service below a path.
export const pageUrl = new URL('..', import.meta.url);
export const serviceUrl = new URL('..', pageUrl).href;
