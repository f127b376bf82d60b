apiVersion: v2
name: lockstep
description: Moves Kubernetes workloads in step with their images, secrets and CA bundles
type: application
version: 0.1.0
appVersion: 0.1.0
# For the webhook's matchConditions.
kubeVersion: '>=1.28.0-0'
