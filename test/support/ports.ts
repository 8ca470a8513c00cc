import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';

const [firstEphemeral] = readFileSync('/proc/sys/net/ipv4/ip_local_port_range', 'utf8')
  .split(/\s/)
  .map(Number);

/** Where the system hands out nearly every port, there is no better place than among them. */
const BELOW_EPHEMERAL = [10_000, firstEphemeral > 12_000 ? firstEphemeral : 32_768];

const tryListening = (...where) => {
  const server = createServer().unref();
  return once(server.listen(...where), 'listening').then(
    () => server,
    () => undefined,
  );
};

/**
 * A port that nothing listens on, and that stays ours until this process ends. One that the kernel chose
 * could be chosen again before a program binds it, so it comes from below the kernel's range, and an
 * abstract socket of its name keeps other test processes off it.
 */
export async function reservePort([from, to] = BELOW_EPHEMERAL) {
  const offset = randomInt(to - from);
  for (let step = 0; step < to - from; step++) {
    const port = from + ((offset + step) % (to - from));
    const probe =
      (await tryListening(`\0kubereach-test-port-${port}`)) && (await tryListening(port, '127.0.0.1'));
    if (!probe) continue;
    await once(probe.close(), 'close');
    return port;
  }
  throw new Error(`no port from ${from} to ${to - 1} is free`);
}
