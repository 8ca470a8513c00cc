// Bundles src into dist. Plain JavaScript, because an install from git runs it on Node 20.
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'rolldown';

const BIN = 'dist/kubereach.cjs';

/** For each library, the parts that it loads at start but never uses here. They cost time and memory. */
const UNUSED = {
  fastify: /^(@fastify\/(ajv|fast-json-stringify)-compiler|light-my-request|node:http2|node:https)$/,
  pino: /^(thread-stream|sonic-boom|worker_threads|\.\/(lib\/)?transport|\.\/lib\/multistream)$/,
  'prom-client': /^\.\/lib\/(cluster|pushgateway|defaultMetrics|summary)$/,
};

const leaveOutUnused = {
  name: 'leave-out-unused',
  resolveId: (id, importer) =>
    UNUSED[/node_modules\/([^/]+)/.exec(importer)?.[1]]?.test(id) ? '\0unused' : null,
  load: (id) => (id === '\0unused' ? 'module.exports = class Unused {}' : null),
};

function licences(chunks) {
  const folders = chunks.flatMap((chunk) =>
    chunk.moduleIds.flatMap((id) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(id)?.[0] ?? []),
  );
  const notices = [...new Set(folders)].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), 'utf8') : ''}`;
  });
  return notices.join(`\n${'-'.repeat(80)}\n`);
}

/** A chunk and all that it loads at once. */
function withImports(chunks, file) {
  const chunk = chunks.find(({ fileName }) => fileName === file);
  return chunk ? [`./${file}`, ...chunk.imports.flatMap((imported) => withImports(chunks, imported))] : [];
}

rmSync('dist', { recursive: true, force: true });
const target = { platform: 'node', transform: { target: 'node20' } };
const { output } = await build({
  ...target,
  input: 'src/cli.ts',
  plugins: [leaveOutUnused],
  output: {
    dir: 'dist',
    // CommonJS starts faster than modules, and touches only the parts of Node that it uses.
    format: 'cjs',
    dynamicImportInCjs: false,
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name]-[hash:6].cjs',
    minify: true,
  },
});
await build({
  ...target,
  input: 'src/launcher.cts',
  output: { file: BIN, format: 'cjs', postBanner: '#!/usr/bin/env node' },
});
chmodSync(BIN, 0o755);

const chunks = output.filter((file) => file.type === 'chunk');
const startup = chunks
  .filter(({ name }) => ['cli', 'wait', 'check'].includes(name))
  .flatMap(({ fileName }) => withImports(chunks, fileName));
writeFileSync('dist/startup.json', JSON.stringify([...new Set(startup)]));
writeFileSync('dist/THIRD-PARTY-LICENSES', licences(chunks));
execFileSync(process.execPath, ['-e', `require('./${BIN}').precompile()`]);
