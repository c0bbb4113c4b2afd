// A node's disks, as the API shows them.
import type { DiskFacts } from '../../wire/disk-results.ts';
import type { RecordedDisk } from '../disk-types.ts';
import type { Node } from '../node.ts';

/** The answer to GET /wrought/v1/nodes/NODE/disks. */
export type DisksView = Pick<Node, 'uuid' | 'name' | 'machine_doubt'> & {
  state: Node['disk_state'];
  /** Why the next deploy erases first. */
  erase_due: string | null;
  /** Why a deploy would find no disk to write. */
  root_problem: string | null;
  disks: (DiskFacts & {
    content: RecordedDisk['content'];
    seen: boolean;
    /** The last image was written to it. */
    root: boolean;
    /** A deploy or rebuild would write to it now. */
    takes_image: boolean;
    spared: string | null;
  })[];
};
