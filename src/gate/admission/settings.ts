// The names of the objects that hold the engines' own settings.
export const SIGSTORE_WEBHOOK = 'policy.sigstore.dev';
export const SIGSTORE_CONFIG = 'config-policy-controller';
export const KYVERNO_WEBHOOK = 'kyverno-resource-validating-webhook-cfg';
export const KYVERNO_CONFIG = 'kyverno';
