apiVersion: v2
name: chainbell
description: Self-hosted delivery of signed blockchain webhooks
type: application
version: 0.1.0
appVersion: 0.1.0
# The API's preStop hook is Kubernetes's own sleep, since the image has no shell.
kubeVersion: ">=1.30.0-0"
