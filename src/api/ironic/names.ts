import { invalid, notFound } from '../../model/errors.ts';
import { normalizeUuid } from '../../services/identity.ts';
import { described, type Kind, listOf, matching, nullable, Objection, refine, uuidOrName } from '../kit/kinds.ts';
import { changed, tooNew } from './versions.ts';

/** A name that can identify its record in a URL. */
function addressable(kind: Kind<string>, reserved: readonly string[]): Kind<string> {
  return refine(kind, (value) => {
    if (normalizeUuid(value)) throw new Objection((field) => invalid(`The ${field} must not look like a UUID.`));
    if (reserved.includes(value))
      throw new Objection((field) => invalid(`The word "${value}" is reserved. Choose another ${field}.`));
    return value;
  });
}

const unreserved = matching(/^[\w.~-]+$/, 'a name of up to 255 letters, digits and the signs - . _ ~');
const hostName = matching(
  /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?(\.[\w-]{0,62}[a-z\d])*\.?$/,
  'a host name in lower case (API version 1.10 allows more)',
);

export const recordName = addressable(unreserved, ['detail']);

const nodeWords = ['detail', 'maintenance', 'management', 'states', 'validate', 'vendor_passthru'];
export const nodeName = changed(
  10,
  nullable(addressable(hostName, nodeWords)),
  nullable(addressable(unreserved, nodeWords)),
);

/** Before 1.5 nodes had no names. */
function nodeReference(refuseName: (name: string) => Error): Kind<string> {
  const uuidOnly = refine(uuidOrName, (value) => {
    if (!normalizeUuid(value)) throw refuseName(value);
    return value;
  });
  return changed(5, described(uuidOnly, { format: 'uuid' }), uuidOrName);
}

export const nodeInPath = nodeReference((name) => notFound('Node', name));
export const nodeInQuery = nodeReference(() => tooNew("A node's name", 5));

/** The standard traits grow with each OpenStack release, so their namespaces are checked, not each name. */
export const trait = matching(
  /^(CUSTOM|COMPUTE|HW|MISC|OWNER|STORAGE)_[A-Z\d_]+$/,
  'a trait such as CUSTOM_GPU: capitals, digits and _ after CUSTOM_ or a standard prefix',
);
export const mostTraits = 50;
export const traitList = listOf(trait, 0, mostTraits);
