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

find "$PWD/kernel" -name '*.ko' -print0 | xargs -0 modinfo -k "$version" -F firmware | sort -u >/tmp/asked
mkdir /tmp/firmware
cd /usr/lib/firmware
while read -r pattern; do
  # Unquoted: some drivers name their firmware with a wildcard.
  for file in $pattern; do
    [ ! -f "$file" ] || cp --parents --dereference "$file" /tmp/firmware
  done
done </tmp/asked
cd /
rm -r /usr/lib/firmware
mv /tmp/firmware /usr/lib/firmware
mv "/boot/vmlinuz-$version" /tmp/vmlinuz

# Nothing may act on a disk or the network unasked: no assembling of arrays, no connecting to fabrics.
rm -f /usr/lib/udev/rules.d/*-{md-raid-assembly,btrfs,nvmf-*,hdparm,iocost,e2scrub,ext4,xfs,systemd,net-dhcp}.rules
# Each host must make its own.
rm -f /etc/{hostname,resolv.conf,machine-id,nvme/host{id,nqn},mdadm/mdadm.conf}

rm -rf /boot/* /vmlinuz* /initrd.img* /var/{cache,log}/* /var/lib/{apt,dpkg/info} \
  /usr/bin/{python3*,perl*} \
  /usr/lib/{python3*,udev/hwdb.*,x86_64-linux-gnu/{gconv,perl-base},grub/x86_64-efi/monolithic} \
  /usr/share/{python3,nodejs/corepack,bash-completion,zsh,lintian,grub/*.pf2}
find /usr/share/doc -type f ! -name copyright -delete
