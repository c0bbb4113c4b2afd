"""A back end for Cinder that keeps each volume in a file.

Like a real array, it serves a volume over iSCSI only while it is connected, and with a new CHAP password each time.
"""
import secrets
import subprocess
from pathlib import Path

from cinder.volume.driver import ISCSIDriver


def file_of(volume):
    return Path('/mnt/data/cinder', volume.id)


def tgtadm(words, check=True):
    subprocess.run(['tgtadm', '--lld=iscsi', *words.split()], check=check)


def target_of(volume):
    return f'--tid={int(volume.id[:7], 16) + 1}'


class Driver(ISCSIDriver):
    VERSION = '1.0'

    def check_for_setup_error(self):
        """It needs only its folder."""

    def _update_volume_stats(self):
        self._stats = {'volume_backend_name': 'files', 'vendor_name': 'Wrought', 'driver_version': self.VERSION,
                       'storage_protocol': 'iSCSI', 'total_capacity_gb': 'infinite', 'free_capacity_gb': 'infinite',
                       'reserved_percentage': 0}

    def create_volume(self, volume):
        subprocess.run(['truncate', f'--size={volume.size}G', file_of(volume)], check=True)

    def copy_image_to_volume(self, context, volume, image_service, image_id, **options):
        """The image must be raw."""
        with file_of(volume).open('r+b') as disk:
            image_service.download(context, image_id, disk)

    def delete_volume(self, volume):
        file_of(volume).unlink(missing_ok=True)

    def initialize_connection(self, volume, connector, **options):
        self.remove_export(None, volume)
        target, iqn = target_of(volume), f'iqn.2026-01.org.example:{volume.id}'
        user, password = volume.id, secrets.token_hex(8)
        tgtadm(f'--mode=target --op=new {target} --targetname={iqn}')
        tgtadm(f'--mode=logicalunit --op=new {target} --lun=1 --backing-store={file_of(volume)}')
        tgtadm(f'--mode=account --op=new --user={user} --password={password}')
        tgtadm(f'--mode=account --op=bind {target} --user={user}')
        tgtadm(f"--mode=target --op=bind {target} --initiator-name={connector['initiator']}")
        return {'driver_volume_type': 'iscsi', 'data': {
            'target_portal': f'{self.configuration.target_ip_address}:3260', 'target_iqn': iqn, 'target_lun': 1,
            'auth_method': 'CHAP', 'auth_username': user, 'auth_password': password}}

    def terminate_connection(self, volume, connector, **options):
        self.remove_export(None, volume)

    def remove_export(self, context, volume):
        tgtadm(f'--mode=target --op=delete --force {target_of(volume)}', check=False)
        tgtadm(f'--mode=account --op=delete --user={volume.id}', check=False)

    def create_export(self, context, volume, connector):
        """A connection makes the target."""

    def ensure_export(self, context, volume):
        """Targets end with the cloud."""
