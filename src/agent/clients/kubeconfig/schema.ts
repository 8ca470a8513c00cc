import * as z from 'zod/mini';

const text = z.nullish(z.string());
const flag = z.nullish(z.boolean());
const texts = z.nullish(z.array(z.string()));

const cluster = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': flag,
  extensions: z.nullish(z.array(z.object({ name: text, extension: z.optional(z.unknown()) }))),
});

const exec = z.object({
  command: text,
  args: texts,
  env: z.nullish(z.array(z.object({ name: z.string(), value: text }))),
  apiVersion: text,
  interactiveMode: text,
  installHint: text,
  provideClusterInfo: flag,
});

const user = z.object({
  token: text,
  tokenFile: text,
  'token-file': text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': z.nullish(z.record(z.string(), texts)),
  exec: z.nullish(exec),
  'auth-provider': z.nullish(z.object({ name: text, config: z.nullish(z.record(z.string(), z.unknown())) })),
});

const context = z.object({ cluster: text, user: text, namespace: text });

export const kubeconfigSchema = z.object({
  kind: text,
  'current-context': text,
  clusters: z.nullish(z.array(z.object({ name: text, cluster: z.nullish(cluster) }))),
  users: z.nullish(z.array(z.object({ name: text, user: z.nullish(user) }))),
  contexts: z.nullish(z.array(z.object({ name: text, context: z.nullish(context) }))),
});

export type KubeconfigFile = z.infer<typeof kubeconfigSchema>;
export type Cluster = z.infer<typeof cluster>;
export type User = z.infer<typeof user>;
export type Context = z.infer<typeof context>;
