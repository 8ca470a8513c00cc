// Bundles src into dist. Plain JavaScript, because an install from git runs it on Node 20.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { build } from 'rolldown';

const BIN = 'dist/kubereach.cjs';

/**
 * Fastify requires these only for schemas and its own test client, and `serve` uses none of them.
 * Their source alone would cost the sidecar over 2 MiB.
 */
const NEVER_REQUIRED = ['@fastify/ajv-compiler', '@fastify/fast-json-stringify-compiler', 'light-my-request'];

const readPackage = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

/** The packages of which some code is in the bundle, once for each version. */
function bundledPackages(chunks) {
  const packages = chunks
    .flatMap((chunk) => Object.entries(chunk.modules))
    .filter(([, { renderedLength }]) => renderedLength > 0)
    .flatMap(([id]) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(id.replaceAll(sep, '/'))?.[0] ?? [])
    .sort()
    .map((folder) => ({ ...readPackage(folder), folder }));
  return [...new Map(packages.map((found) => [purl(found), found])).values()];
}

function purl({ name, version }) {
  return `pkg:npm/${name.replace('@', '%40')}@${version}`;
}

function licences(packages) {
  const notices = packages.map(({ name, version, license, folder }) => {
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), 'utf8') : ''}`;
  });
  return notices.join(`\n${'-'.repeat(80)}\n`);
}

/** A CycloneDX bill of materials, since scanners cannot see into a bundle. It has no date, so that builds repeat. */
function billOfMaterials(packages) {
  const { name, version } = readPackage('.');
  return {
    bomFormat: 'CycloneDX',
    specVersion: '1.5',
    version: 1,
    metadata: { component: { type: 'application', 'bom-ref': name, name, version } },
    components: packages.map((library) => ({
      type: 'library',
      'bom-ref': purl(library),
      name: library.name,
      version: library.version,
      purl: purl(library),
      licenses: library.license && [{ expression: library.license }],
    })),
    dependencies: [{ ref: name, dependsOn: packages.map(purl) }],
  };
}

/** A chunk and all that it loads at once. */
function withImports(chunks, file) {
  const chunk = chunks.find(({ fileName }) => fileName === file);
  return chunk ? [`./${file}`, ...chunk.imports.flatMap((imported) => withImports(chunks, imported))] : [];
}

rmSync('dist', { recursive: true, force: true });
// A release sets this variable to the image that it publishes. Any other build has no default image.
const define = {
  'process.env.KUBEREACH_RELEASE_IMAGE': JSON.stringify(process.env.KUBEREACH_RELEASE_IMAGE ?? ''),
};
const target = { platform: 'node', transform: { target: 'node20', define } };
const { output } = await build({
  ...target,
  input: 'src/cli.ts',
  external: NEVER_REQUIRED,
  // client-node does not say that its modules are pure, so its index would bring every API and authenticator along.
  treeshake: { moduleSideEffects: [{ test: /@kubernetes[\\/]client-node[\\/]dist/, sideEffects: false }] },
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
// A shim, as pnpm writes, runs the file by its own name and not by the command's. So each command has a file.
copyFileSync(BIN, 'dist/kubectl-reach.cjs');

const chunks = output.filter((file) => file.type === 'chunk');
const startup = chunks
  .filter(({ name }) => ['cli', 'wait', 'check'].includes(name))
  .flatMap(({ fileName }) => withImports(chunks, fileName));
writeFileSync('dist/startup.json', JSON.stringify([...new Set(startup)]));
const packages = bundledPackages(chunks);
writeFileSync('dist/THIRD-PARTY-LICENSES', licences(packages));
writeFileSync('dist/kubereach.cdx.json', `${JSON.stringify(billOfMaterials(packages), null, 2)}\n`);
execFileSync(process.execPath, ['-e', `require('./${BIN}').precompile()`]);
