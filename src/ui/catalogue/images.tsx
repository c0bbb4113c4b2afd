import { useQuery } from '@tanstack/react-query';
import { Disc3 } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatBytes } from '../../base/text.ts';
import type { ImageCacheView } from '../../model/cached-image.ts';
import { Card, Empty, Loaded, Page, Table } from '../kit/layout.tsx';
import { Ago, Badge, Meter } from '../kit/status.tsx';
import { useSession } from '../session/session.ts';
import { pollMs } from './records.tsx';

function Cache({ cache: { conductor, limit, images } }: { cache: ImageCacheView }): ReactNode {
  const used = images.reduce((sum, { size }) => sum + size, 0);
  const room = (
    <span className="doing soft small">
      <Meter label="Room taken" parts={[['ready', limit > 0 ? used / limit : 0]]} />
      {formatBytes(used)} of {formatBytes(limit)}
    </span>
  );
  return (
    <Card title={`Cache of ${conductor}`} aside={room} flush>
      {images.length === 0 ? (
        <Empty icon={Disc3} title="No images in the cache">
          The first deploy of an image fetches and checks it. Later ones find it here.
        </Empty>
      ) : (
        <Table
          label="Cached images"
          rows={images}
          columns={{
            Image: ({ name, checksum }) => (
              <>
                <span className="prose">{name}</span>
                <code className="prose soft">{checksum}</code>
              </>
            ),
            Format: ({ format }) => format,
            'In the cache': ({ size }) => formatBytes(size),
            'On a disk': ({ virtual_size }) => virtual_size && formatBytes(virtual_size),
            Used: ({ in_use, used_at }) =>
              in_use ? <Badge tone="busy">In use</Badge> : <Ago time={used_at} className="soft" />,
          }}
        />
      )}
    </Card>
  );
}

export function ImagesPage(): ReactNode {
  const { client } = useSession();
  const query = useQuery({
    queryKey: ['cached-images'],
    queryFn: () => client.request<ImageCacheView>('GET', '/wrought/v1/cached-images'),
    refetchInterval: pollMs,
  });
  return (
    <Page title="Images" about="Each is fetched and checked once, however many machines get it.">
      <Loaded query={query}>{(cache) => <Cache cache={cache} />}</Loaded>
    </Page>
  );
}
