#!/bin/bash
# Runs inside the fresh Debian tree, and leaves what a server needs to be provisioned.
set -euo pipefail
shopt -s nullglob

version=$(basename /usr/lib/modules/*)
cd "/usr/lib/modules/$version"

drivers=(
  kernel/drivers/{ata,block,cdrom,dax,md,message,nvdimm,nvme,scsi,target,virtio,hv,xen}
  kernel/drivers/{char/ipmi,char/hw_random,firmware/efi,firmware/dmi-sysfs.ko*,pci/controller}
  kernel/drivers/mmc/{core,host}
  kernel/drivers/net/{bonding,ethernet,hyperv,mdio,pcs,phy,vmxnet3,virtio_net.ko*}
  kernel/drivers/net/usb/{cdc_ether,cdc_ncm,r8152,ax88179_178a,asix}.ko*
  kernel/drivers/usb/{core,host,storage}
  kernel/drivers/hid/{hid-generic.ko*,usbhid}
  kernel/drivers/input/evdev.ko* kernel/drivers/acpi/button.ko*
  kernel/fs/{btrfs,configfs,efivarfs,ext4,fat,isofs,overlayfs,pstore,squashfs,xfs}
  kernel/fs/nls/nls_{ascii,cp437,iso8859-1,utf8}.ko*
  kernel/net/8021q
  kernel/crypto/{crc,md5,sha,xxhash,blake2b}*.ko* kernel/arch/x86/crypto/crc*.ko*
)
for path in "${drivers[@]}"; do
  [ ! -e "$path" ] || find "$path" -name '*.ko*'
done >/tmp/wanted

# A line of modules.dep holds a module and everything it needs.
sed 's/$/:/' /tmp/wanted | grep -F -f - modules.dep | tr -s ': ' '\n' | sort -u >/tmp/kept
find kernel -type f | sort | comm -23 - /tmp/kept | xargs rm
find kernel -type d -empty -delete
# The file system packs them better, and unpacks them faster.
find kernel -name '*.xz' -print0 | xargs -0 -r -n 50 -P "$(nproc)" unxz
depmod "$version"

mv /usr/lib/firmware /tmp/firmware
mkdir /usr/lib/firmware
find "$PWD/kernel" -name '*.ko' -print0 | xargs -0 modinfo -k "$version" -F firmware | sort -u >/tmp/asked
cd /tmp/firmware
while read -r pattern; do
  # Unquoted: some drivers name their firmware with a wildcard.
  for file in $pattern; do
    [ ! -f "$file" ] || cp --parents --dereference "$file" /usr/lib/firmware
  done
done </tmp/asked

cd /
mv "/boot/vmlinuz-$version" /tmp/vmlinuz
rm -rf /boot/* /vmlinuz* /initrd.img* /tmp/firmware /var/cache/* /var/lib/apt /var/lib/dpkg/info /var/log/* \
  /usr/lib/python3* /usr/bin/python3* /usr/share/python3 /usr/lib/x86_64-linux-gnu/{gconv,perl-base} /usr/bin/perl* \
  /usr/lib/grub/x86_64-efi/monolithic /usr/share/{bash-completion,zsh,lintian,zoneinfo/right,grub/*.pf2} \
  /usr/bin/qemu-{io,nbd} /etc/hostname /etc/resolv.conf /etc/machine-id /etc/nvme/host{id,nqn} /etc/mdadm/mdadm.conf
find /usr/share/doc -mindepth 2 ! -name copyright -delete 2>/dev/null || true
