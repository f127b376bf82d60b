import { SERVICES } from '../../src/kube/resources.js';
import { admin, apply } from './cluster.js';
import { deployment, object } from './objects.js';
import { IMAGE, PASSWORD, untilReady } from './redis.js';

// The last pod is the master. It restarts first, so replicas that have not yet must log in to it with the new password.
const PLACE = `set -- $ADDRESSES; MASTER=$3; shift "\${HOSTNAME##*-}"; OWN=$1`;

// A pod becomes ready once replication works: a replica has its master, a master has both replicas.
const SERVER = `${PLACE}
(
  until REDISCLI_AUTH=$REDIS_PASSWORD redis-cli info replication | grep -qE 'master_link_status:up|connected_slaves:2'; do sleep 0.3; done
  httpd -p 8080
) &
[ "$OWN" = "$MASTER" ] || FOLLOW="--replicaof $MASTER 6379"
exec redis-server --dir /tmp --save '' --repl-diskless-sync-delay 0 --repl-timeout 5 --repl-ping-replica-period 1 \\
  --replica-announce-ip "$OWN" $FOLLOW --requirepass "$REDIS_PASSWORD" --masterauth "$REDIS_PASSWORD"`;

const SENTINEL = `${PLACE}
cat >/tmp/sentinel.conf <<END
requirepass "$REDIS_PASSWORD"
sentinel myid $(echo "$OWN" | sha1sum | head -c 40)
sentinel announce-ip $OWN
sentinel monitor main $MASTER 6379 2
sentinel auth-pass main "$REDIS_PASSWORD"
sentinel down-after-milliseconds main 600000
END
exec redis-server /tmp/sentinel.conf --sentinel`;

/** StatefulSet `cache`: three pods, each with a Redis and a Sentinel, and one password for everything. */
export async function startSentinels(namespace) {
  const addresses = [];
  for (const index of [0, 1, 2]) {
    const spec = {
      selector: { 'statefulset.kubernetes.io/pod-name': `cache-${index}` },
      publishNotReadyAddresses: true,
      ports: [6379, 26379].map((port) => ({ name: `tcp-${port}`, port })),
    };
    const created = await admin.create(SERVICES, { namespace }, object('v1', 'Service', `cache-${index}`, { spec }));
    addresses.push(created.spec.clusterIP);
  }
  const container = (name, script, port, probed) => ({
    name,
    image: IMAGE,
    command: ['sh', '-c', script],
    env: [PASSWORD, { name: 'ADDRESSES', value: addresses.join(' ') }],
    ports: [{ containerPort: port }],
    readinessProbe: { tcpSocket: { port: probed }, periodSeconds: 1, timeoutSeconds: 10 },
  });
  const containers = [container('redis', SERVER, 6379, 8080), container('sentinel', SENTINEL, 26379, 26379)];
  await apply(
    deployment('cache', IMAGE, {
      kind: 'StatefulSet',
      pod: { terminationGracePeriodSeconds: 1, containers },
      spec: { replicas: 3, podManagementPolicy: 'Parallel' },
    }),
    namespace,
  );
  await untilReady(namespace, 'cache', 3);
}
