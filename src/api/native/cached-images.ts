import type { ImageCacheView } from '../../model/cached-image.ts';
import { type Route, route } from '../kit/route.ts';

export const cachedImageRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/wrought/v1/cached-images',
    summary: "List the images in the cache of this process's conductor",
    policy: 'baremetal:conductor:get',
    handle: async ({ app }): Promise<ImageCacheView> => ({
      conductor: app.conductor.hostname,
      ...(await app.images.cached()),
    }),
  }),
];
