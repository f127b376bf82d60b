apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: { name: known-sources }
spec:
  rules:
    - name: images
      match: { any: [{ resources: { kinds: [Pod] } }] }
      validate:
        failureAction: Enforce
        pattern:
          spec:
            containers:
              - image: 'redis:* | registry.example/*'
