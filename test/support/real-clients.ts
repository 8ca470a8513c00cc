import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from './cleanup.ts';
import { output, ROOT } from './run.ts';

const TOOLS = process.env.TEST_TOOLS;

const PYTHON = `from kubernetes import client, config
config.load_config()
client.CoreV1Api().read_namespace("default", _request_timeout=2)`;

const JAVASCRIPT = `import { CoreV1Api, KubeConfig } from '${ROOT}node_modules/@kubernetes/client-node/dist/index.js';
const config = new KubeConfig();
config.loadFromDefault();
await config.makeApiClient(CoreV1Api).readNamespace({ name: 'default' });`;

/** A folder in which OpenTofu reads one Service through an empty provider block. */
async function terraformProject(version, binaryFolder) {
  const [project, plugins] = [scratch(), scratch()];
  const platform = `linux_${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const folder = join(plugins, 'registry.opentofu.org/hashicorp/kubernetes', version, platform);
  const source = binaryFolder.replace('PLATFORM', platform);
  const binary = readdirSync(source).find((name) => name.startsWith('terraform-provider-kubernetes'));
  mkdirSync(folder, { recursive: true });
  symlinkSync(join(source, binary), join(folder, binary));
  const main =
    'provider "kubernetes" {}\ndata "kubernetes_service" "own" {\n metadata {\n name = "default"\n }\n}\n';
  await output(['sh', '-ec', `cat > main.tf; tofu init -plugin-dir ${plugins}`], {
    cwd: project,
    input: main,
  });
  return ['tofu', `-chdir=${project}`, 'plan', '-lock=false', '-no-color'];
}

/** For each client that can be had, a command that makes one request with it. */
export async function realClients() {
  return {
    kubectl: ['kubectl', 'get', '--raw', '/api'],
    helm: ['helm', 'list'],
    python: [`${TOOLS}/clients/bin/python`, '-c', PYTHON],
    javascript: [process.execPath, '--input-type=module', '-e', JAVASCRIPT],
    terraform: await terraformProject(
      '3.1.0',
      `${TOOLS}/clients/plugins/registry.terraform.io/hashicorp/kubernetes/3.1.0/PLATFORM`,
    ),
    'terraform-v1': await terraformProject('1.11.1', `${TOOLS}/provider-v1/bin`),
  };
}
