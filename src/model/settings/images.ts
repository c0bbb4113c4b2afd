import { isHostEntry } from '../../base/host-rules.ts';
import { checkedList, choice, flag, integer, list, type Setting, seconds, text } from './kinds.ts';

function hosts(help: string): Setting<readonly string[]> {
  return checkedList(help, isHostEntry, 'host names, *.suffixes, addresses or ranges such as 10.0.0.0/8');
}

export const imageSettings = {
  'agent.image_download_source': choice(
    ['local', 'http', 'swift'],
    'local',
    "Where a machine gets its image: from the cache (local), or from the image's own server (http). With swift, a Glance image comes from Swift too.",
  ),
  'agent.allow_md5_checksum': flag(true, 'Accept MD5 checksums of images.'),
  force_raw_images: flag(true, 'Convert qcow2 images to raw in the cache, so that machines can stream them.'),
  'pxe.image_cache_size': integer(20480, 'The most MiB that cached images may take up.', 1),
  'pxe.image_cache_ttl': integer(10080, 'Minutes after its last use at which a cached image is removed.'),
  'pxe.default_ephemeral_format': text('ext4', 'The file system of an ephemeral partition that names none.'),
  image_download_concurrency: integer(20, 'How many images are fetched into the cache at once.', 1),
  'images.max_streams': integer(64, 'How many images are sent to machines at once; more wait their turn.', 1),
  'images.allowed_hosts': hosts('When set, the only hosts from which images, checksums and config drives are fetched.'),
  'images.tenant_allowed_hosts': hosts(
    "Hosts that anybody's URL may name, although they are loopback or have a BMC's address.",
  ),
  'images.denied_hosts': hosts('Hosts from which nothing is fetched. Link-local addresses are always refused.'),
  'conductor.file_url_allowed_paths': list(
    null,
    'The folders in which a file:// image may lie. By default, images/ in the data folder.',
  ),
  webserver_verify_ca: text('true', "For HTTPS image servers: true, false, or the path of a private CA's certificate."),
  webserver_connection_timeout: seconds(60, 'How long an image server may stay silent.'),
  'deploy.image_server_auth_strategy': choice(['noauth', 'http_basic'], 'noauth', 'How to sign in to image servers.'),
  'deploy.image_server_user': text(null, 'The user for http_basic.'),
  'deploy.image_server_password': text(null, 'The password for http_basic.'),
  'deploy.image_server_auth_hosts': hosts('The hosts that are sent that password. When empty, only loopback is.'),
  'oci.authentication_config': text(null, 'The path of a Docker config.json with the credentials of OCI registries.'),
  'oci.insecure_registries': hosts('OCI registries that speak plain HTTP. One on loopback is found out by itself.'),
  'iscsi.portal_port': integer(3260, 'The port on which the agent exports its disk.', 1, 65535),
  'iscsi.max_concurrent_writes': integer(8, 'How many disks one conductor writes over iSCSI at once.', 1),
  'iscsi.stall_timeout': seconds(120, 'How long a write over iSCSI may make no progress.'),
};
