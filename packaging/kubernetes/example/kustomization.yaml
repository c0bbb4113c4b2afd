# Your site. Change the image and the address. docs/metal3.md has the other steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
# components:
#   - ../dhcp
#   - ../client-certificate
images:
  - name: wrought
    newName: wrought
    newTag: 0.2.0
configMapGenerator:
  - name: wrought
    behavior: merge
    literals:
      # The node's address that machines and BMCs can reach.
      - PROVISIONING_IP=192.0.2.10
      # - WROUGHT_DHCP_INTERFACE=eth1
      # - WROUGHT_DHCP_RANGE=192.0.2.100,192.0.2.200
