# docs/production.md says how to run the image.
FROM debian:trixie-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates nodejs npm g++ make python3
COPY . /source
WORKDIR /source
# `wrought ramdisk build --data-dir .` fills ramdisk/ beforehand. It needs rights that a build does not have.
RUN npm ci && npm prune --omit=dev --ignore-scripts && mkdir -p ramdisk && chmod -R a+rX ramdisk

FROM debian:trixie-slim
# The user comes first, or a package's would take the number.
# Kubernetes gives a user other than root no ambient capabilities. setpriv-net raises those that DHCP needs, if the pod has them.
RUN useradd --system --uid 999 --home-dir /var/lib/wrought wrought \
  && apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates nodejs tini libcap2-bin ipmitool dnsmasq-base ipxe iproute2 \
    qemu-utils qemu-block-extra xorriso mtools dosfstools e2fsprogs xz-utils zstd bzip2 grub-common grub-pc-bin grub-efi-amd64-bin \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o wrought -m 700 /var/lib/wrought \
  && cp /usr/bin/setpriv /usr/local/bin/setpriv-net \
  && setcap cap_net_admin,cap_net_bind_service,cap_net_raw=p /usr/local/bin/setpriv-net \
  && ln -s /opt/wrought/dist/wrought.js /usr/local/bin/wrought
COPY --from=build /source/package.json /opt/wrought/
COPY --from=build /source/node_modules /opt/wrought/node_modules
COPY --from=build /source/dist /opt/wrought/dist
COPY --from=build /source/assets /opt/wrought/assets
COPY --from=build /source/ramdisk /opt/wrought/ramdisk
USER wrought
ENV WROUGHT_DATA_DIR=/var/lib/wrought
VOLUME /var/lib/wrought
ENTRYPOINT ["tini", "--", "wrought"]
CMD ["serve"]
