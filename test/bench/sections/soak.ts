// Whether the sidecar leaks memory or sockets over 10,000 runs.
import { setTimeout as sleep } from 'node:timers/promises';
import { authority } from '../../support/pki.ts';
import { splice, tcpServer } from '../../support/servers.ts';
import { budget, median, openSockets, privateMiB, show } from '../measure.ts';
import { server } from '../setup.ts';

const stranger = (await authority()).cert;
let mode = 0;
const path = await tcpServer((socket) =>
  mode === 3 ? socket.resetAndDestroy() : mode === 4 || splice(socket, server),
);
const soaked = await server.pod({ server: path });
const { token } = soaked;
await using sidecar = await soaked.serve(['--interval', '1ms', '--request-timeout', '200ms']);
const samples = [];
// Half of the time is healthy; the rest has a bad token, a wrong CA, resets and silence in turn.
for (let round = 0, done = 0; done < 10_000 && round < 5000; round++, done = await sidecar.passes()) {
  mode = round % 2 ? 0 : 1 + ((round / 2) % 4);
  soaked.project({ token: mode === 1 ? 'junk' : token, 'ca.crt': mode === 2 ? stranger : server.ca.cert });
  await sleep(250);
  samples.push({ done, memory: privateMiB(sidecar.child.pid), sockets: openSockets(sidecar.child.pid) });
}
const during = (from, to) => samples.filter(({ done }) => done >= from && done < to);
const [early, late] = [during(2000, 4000), during(8000, 10_000)];
const memory = (some) => median(some.map((sample) => sample.memory));
const sockets = (some) => Math.max(...some.map((sample) => sample.sockets));
show(
  'runs 2,000 to 4,000: median memory, most sockets',
  `${memory(early).toFixed(1)} MiB, ${sockets(early)}`,
);
show('runs 8,000 to 10,000', `${memory(late).toFixed(1)} MiB, ${sockets(late)}`);
show('most memory', `${Math.max(...samples.map((sample) => sample.memory)).toFixed(1)} MiB`);
show('failed runs among them', await sidecar.passes('fail'));
// With no leak, memory still swings by 3 MiB, and stays high or low for thousands of runs.
budget('growth in memory', memory(late) - memory(early), 'MiB', 3);
budget('growth in open sockets', sockets(late) - sockets(early), 'sockets', 1);
