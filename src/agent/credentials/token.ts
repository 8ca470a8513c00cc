import { dirname } from 'node:path';
import { type Fault, fault } from '../../diagnosis/fault.ts';
import { isMountPoint, joinedAnotherContainer } from '../../kube/view/process-table.ts';
import type { FileFailure } from '../../kube/view/read-file.ts';
import type { View } from '../../kube/view/view.ts';
import { listed } from '../../lib/words.ts';
import { pastedAsPath } from '../clients/misplaced.ts';
import { describeMaterial, invalidConfig, type Material, readMaterial } from '../clients/target.ts';
import { type Claims, parseClaims } from './claims.ts';

const TOKEN_LIMIT = 64 * 1024;

export interface Token {
  value: string;
  /** Absent for an opaque token. */
  claims: Claims | undefined;
  /** The file, flag or variable that it came from. */
  origin: string;
  /** It is a pod's token, written down where nothing renews it. */
  copied: boolean;
  /** It has white space around it, which only some clients trim. */
  isPadded: boolean;
}

/** Reads the token. Only what cannot be sent at all fails here: on the rest, the server decides. */
export function readToken(material: Material, view: View, { trim }: { trim: boolean }): Token | Fault {
  const origin = describeMaterial(material);
  const read = readMaterial(material, view, TOKEN_LIMIT);
  if (!('bytes' in read)) return unreadable(material, read, view);

  const raw = read.bytes.toString('latin1');
  const value = trimSpace(raw);
  if (value === '') {
    const what = raw === '' ? 'is empty' : 'holds only white space';
    return fault('token-empty', [`${origin} ${what}`], { facts: { file: origin } });
  }
  const flaw = unsendable(trim ? value : raw, value);
  if (flaw) {
    const variant = looksEncoded(value) ? 'base64' : undefined;
    return fault('token-malformed', [`${origin} ${flaw}`], { variant });
  }
  const claims = parseClaims(value);
  const copied = 'data' in material && claims?.pod !== undefined;
  return { value, claims, origin, copied, isPadded: raw !== value };
}

/** Whether a value is a JWT in base64, as it is when copied from a Secret's `data`. */
export function looksEncoded(value: string): boolean {
  return parseClaims(trimSpace(Buffer.from(value, 'base64').toString('latin1'))) !== undefined;
}

/** Trims ASCII white space only, as Go does. JavaScript's own trim would also hide a byte-order mark. */
function trimSpace(text: string): string {
  const isSpace = (index: number): boolean => ' \t\r\n\v\f'.includes(text.charAt(index));
  let start = 0;
  let end = text.length;
  while (start < end && isSpace(start)) start++;
  while (end > start && isSpace(end - 1)) end--;
  return text.slice(start, end);
}

/** Says why a token cannot go in an HTTP header, if it cannot. `sent` is the token as this client would send it. */
function unsendable(sent: string, trimmed: string): string | undefined {
  if (/^(\xef\xbb\xbf|\xff\xfe|\xfe\xff)/.test(sent))
    return 'starts with a byte-order mark, which clients send as part of it';
  if (/[\r\n]/.test(trimmed)) return 'has more than one line, so no client can put it in a header';
  if (/[\r\n]/.test(sent)) return 'ends in a line break, which this client does not trim';
  return /[^\t -~]/.test(sent) ? 'has bytes that are not text' : undefined;
}

/** Makes the fault for a token file that cannot be read. */
function unreadable(material: Material, failure: FileFailure, view: View): Fault {
  const file = describeMaterial(material);
  const problem = `${file} ${failure.reason}`;
  if (failure.problem === 'denied') {
    const evidence = [problem, `This container runs as uid ${view.uid}, gid ${view.gid}.`];
    return fault('token-unreadable', evidence, { variant: 'denied' });
  }
  const pasted = pastedAsPath(view, "the token's path", material);
  if (pasted) return pasted;
  if (failure.problem !== 'missing') return fault('token-unreadable', [problem], { facts: { file } });
  if (!('mounted' in material)) return invalidConfig(`the token file ${problem}`);
  return notMounted(dirname(file), view);
}

/** Makes the fault for a pod with no token, and says what is at the mount path instead. */
function notMounted(mount: string, view: View): Fault {
  const hasVolume = isMountPoint(mount, view.process?.pid ?? 'self');
  // The kubelet keeps its own entries in the volume, such as `..data`.
  const files = view.list(mount).filter((name) => !name.startsWith('..'));
  const mayBeDebugContainer = !view.process && joinedAnotherContainer();
  const emptiness = hasVolume ? `the volume at ${mount} is empty` : `nothing is mounted at ${mount}`;
  const evidence = [
    files.length > 0 ? `${mount} has no token, only ${listed(files)}` : emptiness,
    'Without a token, kubectl, Helm and Tiller dial localhost:8080. Setting KUBERNETES_MASTER does not fix that.',
    mayBeDebugContainer &&
      "If this is a kubectl debug container, it never has one: check the workload's view with --process.",
    view.env.KUBECONFIG &&
      'KUBECONFIG is set. If the workload uses that in place of a token, say so with --client.',
  ];
  // Which volumes are mounted is fixed, but another container may yet put a token in one.
  return fault('token-not-mounted', evidence, { retryable: hasVolume });
}
