controllers:
- name: tf
  for: {apiVersion: tf.upbound.io/v1beta1, resource: workspaces}
  workspace:
    stateNamespace: default
    passEnv:
    - AWS_ACCESS_KEY_ID
    - AWS_SECRET_ACCESS_KEY
    - AWS_ENDPOINT_URL
    - AWS_EC2_METADATA_DISABLED
    - HTTP_PROXY
    - HTTPS_PROXY
    - TF_CLI_CONFIG_FILE
