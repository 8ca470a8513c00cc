import { connect, type Socket } from 'node:net';
import { type Attempt, failedWith, type Probed } from './attempt.ts';

/** How long one address has to itself before the next is tried beside it, as in Go. */
const HEAD_START_MS = 300;

/** Connects to whichever address answers first, starting them one after another. If all fail, gives the first one's error. */
export function connectTcp(
  addresses: string[],
  port: number,
  attempt: Attempt,
): Promise<Probed<{ socket: Socket }>> {
  return attempt.step((settle) => {
    const sockets: Socket[] = [];
    const errors = new Map<number, Error>();
    let timer: NodeJS.Timeout | undefined;
    const stopAllBut = (winner?: Socket): void => {
      clearTimeout(timer);
      for (const socket of sockets) if (socket !== winner) socket.destroy();
    };
    const tryNext = (): void => {
      clearTimeout(timer);
      const index = sockets.length;
      if (index === addresses.length) return;
      const socket = attempt.own(connect({ host: addresses[index], port, noDelay: true }));
      const onError = (error: Error): void => {
        errors.set(index, error);
        const haveAllFailed = errors.size === addresses.length;
        if (haveAllFailed) settle(failedWith(errors.get(0) ?? error));
        tryNext();
      };
      sockets.push(socket);
      socket.once('error', onError).once('connect', () => {
        socket.off('error', onError);
        stopAllBut(socket);
        settle({ socket });
      });
      const hasMoreAddresses = sockets.length < addresses.length;
      if (hasMoreAddresses) timer = setTimeout(tryNext, HEAD_START_MS);
    };
    tryNext();
    return stopAllBut;
  });
}
