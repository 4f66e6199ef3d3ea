apiVersion: v2
name: chainbell
description: Self-hosted delivery of signed blockchain webhooks
type: application
version: 0.3.0
appVersion: 0.3.0
annotations:
  # The format of what this version stores. templates/deployments.yaml says why the chart needs it.
  format: "3"
# The API's preStop hook is Kubernetes's own sleep, since the image has no shell.
kubeVersion: ">=1.30.0-0"
