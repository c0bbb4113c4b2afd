# Wrought in Ironic's place under Metal³. docs/metal3.md says how to use it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: baremetal-operator-system
labels:
  - pairs: { app.kubernetes.io/name: wrought }
    includeSelectors: true
resources:
  - certificates.yaml
  - deployment.yaml
  - service.yaml
  - volume.yaml
# Settings are variables, so that `kubectl exec ... -- wrought doctor` sees them too.
configMapGenerator:
  - name: wrought
    literals:
      - WROUGHT_AUTH_STRATEGY=http_basic,token
      - WROUGHT_HTTP_BASIC_AUTH_USER_FILE=/etc/wrought/auth/htpasswd
      - WROUGHT_API_ENABLE_SSL_API=true
      - WROUGHT_API_CERT_FILE=/etc/wrought/tls/tls.crt
      - WROUGHT_API_KEY_FILE=/etc/wrought/tls/tls.key
      # The operator sends no abort to a node with a fault, so the host would stay down after a failure.
      - WROUGHT_CONDUCTOR_MAINTENANCE_ON_SERVICE_FAILURE=false
      # The rest is as Metal³ sets Ironic. Its hosts ask for `automatedCleaningMode: metadata`.
      - WROUGHT_DEPLOY_ERASE_DEVICES_PRIORITY=0
      - WROUGHT_DEPLOY_FAST_TRACK=true
      - WROUGHT_INSPECTOR_ADD_PORTS=all
      - WROUGHT_INSPECTOR_KEEP_PORTS=present
      - WROUGHT_INSPECTOR_HOOKS=$default_hooks,accelerators,parse-lldp
      - WROUGHT_CONDUCTOR_POWER_STATE_CHANGE_TIMEOUT=120
