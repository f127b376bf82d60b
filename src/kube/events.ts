import { randomBytes } from 'node:crypto';
import type { KubeClient } from './client.js';
import { EVENTS } from './resources.js';

export interface EventTarget {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; uid?: string };
}

export interface KubeEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  component?: string;
  annotations?: Record<string, string>;
}

const MAX_MESSAGE = 1024;

/** Writes an Event on an object, where `kubectl describe` shows it. */
export async function recordEvent(client: KubeClient, target: EventTarget, event: KubeEvent): Promise<void> {
  const { type, reason, message, component = 'lockstep', annotations } = event;
  const { apiVersion, kind, metadata } = target;
  const now = new Date().toISOString();
  const name = `${metadata.name.slice(0, 200).replace(/[.-]+$/, '')}.${randomBytes(8).toString('hex')}`;
  await client.create(
    EVENTS,
    { namespace: metadata.namespace ?? 'default' },
    {
      metadata: { name, annotations },
      involvedObject: { apiVersion, kind, name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
      type,
      reason,
      message: message.length > MAX_MESSAGE ? `${message.slice(0, MAX_MESSAGE - 1)}…` : message,
      source: { component },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    },
  );
}
