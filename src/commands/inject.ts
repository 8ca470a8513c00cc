import { readManifestFile } from '../kube/manifests.ts';
import { UsageError } from '../lib/errors.ts';
import type { Command } from '../lib/options/command.ts';
import { printable } from '../lib/printable.ts';
import { collectEagerly } from '../tools/heap.ts';
import { injectOptions, requestFrom } from '../tools/inject/options.ts';
import { rewrite } from '../tools/inject/rewrite.ts';

export const command: Command<typeof injectOptions> = {
  usage: '[OPTIONS] [FILE | -]... [-- CLIENT_ARGUMENTS]',
  about:
    'Adds kubereach to the workloads that need the API, and prints the manifests. It also takes the options of wait and serve.',
  options: injectOptions,
  examples: [
    'kubereach inject --image "$IMAGE" app.yaml | kubectl apply -f -',
    'helm template CHART | kubereach inject --image "$IMAGE" --mode both --require-roles',
    'kubereach inject --remove app.yaml',
  ],
  async run(invocation) {
    const { operands, settings } = invocation;
    if (operands.length === 0 && process.stdin.isTTY)
      throw new UsageError('inject needs a file, or manifests on standard input');
    const request = settings.remove ? undefined : requestFrom(invocation);
    collectEagerly();
    const files = [];
    for (const path of operands.length > 0 ? operands : ['-']) files.push(await readManifestFile(path));
    const { outputs, notes } = rewrite(files, request);

    for (const note of notes) process.stderr.write(`kubereach: ${printable(note)}\n`);
    // Several files become one YAML stream. The leading marker keeps kubectl from taking it all for JSON.
    const several = outputs.length > 1;
    for (const [index, { text }] of files.entries()) {
      if (several && !text.startsWith('---')) await write('---\n');
      for (const bytes of outputs[index] ?? []) await write(bytes);
      if (several && !text.endsWith('\n')) await write('\n');
    }
    return 0;
  },
};

/** Resolves once a piece of output has been written, so that a slow reader does not make the pieces pile up in memory. */
const write = (piece: string | Uint8Array) => new Promise((written) => process.stdout.write(piece, written));
