// Bundles src into dist. Plain JavaScript, because an install from git runs it on Node 20.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'rolldown';

/** Code that our libraries can load but never do here: fastify's schema compilers and test client, pino's workers. */
const UNUSED = /^(@fastify\/(ajv|fast-json-stringify)-compiler|light-my-request|thread-stream)$/;

const leaveOutUnused = {
  name: 'leave-out-unused',
  resolveId: (id) => (UNUSED.test(id) ? '\0unused' : null),
  load: (id) => (id === '\0unused' ? 'module.exports = {}' : null),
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

rmSync('dist', { recursive: true, force: true });
const { output } = await build({
  input: { kubereach: 'src/cli.ts' },
  platform: 'node',
  transform: { target: 'node20' },
  plugins: [leaveOutUnused],
  output: {
    dir: 'dist',
    // CommonJS starts faster than modules, and touches only the parts of Node that it uses.
    format: 'cjs',
    dynamicImportInCjs: false,
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name]-[hash:6].cjs',
    postBanner: (chunk) => (chunk.isEntry ? '#!/usr/bin/env node' : ''),
    minify: true,
  },
});
const chunks = output.filter((file) => file.type === 'chunk');
for (const { fileName } of chunks.filter((chunk) => chunk.isEntry)) chmodSync(join('dist', fileName), 0o755);
writeFileSync('dist/THIRD-PARTY-LICENSES', licences(chunks));
