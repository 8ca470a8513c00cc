// How soon the init container exits once a fault has cleared.
import { setTimeout as sleep } from 'node:timers/promises';
import { splice, tcpServer } from '../../support/servers.ts';
import { budget, timed } from '../measure.ts';
import { server } from '../setup.ts';

const delays = [];
for (const [index, fault] of ['refused', 'unanswered'].flatMap((kind) => Array(4).fill(kind)).entries()) {
  let broken = true;
  const path = await tcpServer((socket) =>
    broken ? fault === 'refused' && socket.resetAndDestroy() : splice(socket, server),
  );
  const wait = (await server.pod({ server: path })).start(['wait']);
  await sleep(3000 + 700 * index);
  broken = false;
  delays.push(await timed(() => wait.done));
}
budget('wait opens after a fault clears, worst of 8', Math.max(...delays) / 1000, 's', 2);
