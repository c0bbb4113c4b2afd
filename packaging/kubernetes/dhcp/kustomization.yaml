# DHCP and TFTP, for hosts that boot from the network. Set WROUGHT_DHCP_INTERFACE and WROUGHT_DHCP_RANGE too.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: wrought
      spec:
        template:
          spec:
            containers:
              - name: wrought
                # Without this, a user other than root would lose the capabilities before dnsmasq starts.
                command:
                  - setpriv-net
                  - --inh-caps=+net_admin,+net_bind_service,+net_raw
                  - --ambient-caps=+net_admin,+net_bind_service,+net_raw
                  - tini
                  - --
                  - wrought
                securityContext:
                  capabilities: {add: [NET_ADMIN, NET_BIND_SERVICE, NET_RAW]}
