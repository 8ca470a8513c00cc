import { join, resolve } from 'node:path';
import { DEFAULT_MOUNT } from '../../../../agent/clients/service-account.ts';
import { type Fault, fault } from '../../../../diagnosis/fault.ts';
import { type FixStep, snippet } from '../../../../diagnosis/fix.ts';
import { grouped } from '../../../../lib/maps.ts';
import { plural } from '../../../../lib/words.ts';
import { asBlock } from '../../../manifests/block.ts';
import { innermostMount, isWithin, volumeOf } from '../../../manifests/workload.ts';
import { itemsOf, type Objects } from '../../objects.ts';
import type { HostFile, Pod, Subject } from '../../observation.ts';
import { containerStatuses, isTroubled } from '../../pods.ts';
import { type Analysis, checked, failure, warning } from '../analyzer.ts';
import { type Component, findComponent, KUBEADM_SECTIONS } from './components.ts';

/** Flags that name a file to read. Logs are created, and --runtime-config is no file. */
const READS_FILE = /^--(?!log[-_]file$|runtime-config$).*(file|config|-certificate|-key)$/;
/** Flags that may be repeated. Any name that ends in s is taken for a plural, except one that ends in address. */
const TAKES_SEVERAL =
  /^--(service-account-(key-file|issuer)|tls-sni-cert-key|authorization-mode|runtime-config|oidc-required-claim|requestheader-extra-headers-prefix|vmodule|.*(?<!addres)s)$/;
const IN_IMAGE = '/etc/ssl/certs/ca-certificates.crt';
const MANIFEST_NAME = /\.(ya?ml|json)$/;

/** A file that a flag names. */
interface FlagFile {
  flag: string;
  path: string;
  /** A name for the volume that would mount it. */
  volumeName: string;
  /** Its path on the host, if a hostPath volume holds it. */
  hostPath?: string;
  isMounted: boolean;
}

/** Checks that each file which a control-plane program reads is in a mount and, given --host-root, on the host. */
export function analyzeStaticPod(subject: Subject): Analysis | undefined {
  const duplicate = duplicateDefinition(subject);
  const component = findComponent(subject.workload.spec);
  if (!component) return duplicate && checked('another file defines the same pod', warning(duplicate));

  const files = filesOf(component, subject);
  const fileFaults = files.flatMap((file) => fileFault(file, component, subject) ?? []);
  const repeated = repeatedFlagFaults(component, fileFaults);
  const warnings = [...repeated, duplicate].map((found) => found && warning(found));
  // A ready program gets only warnings, because a file that is in no mount may be in its image.
  if (isReady(component, subject))
    return checked(`${component.program} is ready, so it has found its files`, ...warnings);
  const failures = [...component.malformed.map(malformedFlag), ...fileFaults].map((found) => failure(found));
  const detail = `${component.program} reads ${plural(files.length, 'file')}: all mounted`;
  return checked(detail + describeHostSearch(files, subject), ...failures, ...warnings);
}

/** Reports the flags that are given several times, except those whose entry in `fileFaults` already says so. */
function repeatedFlagFaults(component: Component, fileFaults: Fault[]): Fault[] {
  return [...component.flags.keys()].flatMap((name) => {
    const evidence = describeRepetition(component, name);
    const isReported = fileFaults.some(({ facts }) => facts?.name === name);
    return evidence && !isReported ? fault('flag-repeated', [evidence], { facts: { name } }) : [];
  });
}

function isReady({ container }: Component, { pod, now }: Subject): boolean {
  return containerStatuses(pod).some(
    (one) => one.name === container.name && one.ready && !isTroubled(one, now),
  );
}

/** Returns the end of the row's text, which says whether --host-root found the files on the host. */
function describeHostSearch(files: FlagFile[], subject: Subject): string {
  if (!subject.hostFile) return '';
  const denied = files.filter(({ hostPath }) => onHost(subject, hostPath) === 'denied').length;
  return denied > 0 ? `; ${denied} could not be looked for on the host: run as root` : ', and on the host';
}

/** Says what is at a path of the node. Without --host-root, nothing is known. */
function onHost({ hostFile }: Subject, path: string | undefined): HostFile | undefined {
  return path ? hostFile?.(path) : undefined;
}

/** Finds a backup, such as etcd.yaml.bak, that defines a static pod a second time. The kubelet reads backups too. */
function duplicateDefinition(subject: Subject): Fault | undefined {
  const { file } = subject.workload.manifest;
  const isReadFromFile = Boolean(file.text);
  const hasBackupName = !MANIFEST_NAME.test(file.name);
  if (!isReadFromFile || !hasBackupName) return undefined;
  const otherFiles = otherFilesWithSamePod(subject);
  if (otherFiles.length === 0) return undefined;
  const evidence = `${file.name} defines ${subject.workload.title}, as does ${otherFiles.join(' and ')}`;
  return fault('static-pod-duplicated', [evidence], { facts: { file: file.name } });
}

/** For a bare Pod, names the other files given with --filename that define a Pod of the same name and namespace. */
function otherFilesWithSamePod({ workload, owner, objects }: Subject): string[] {
  const isBarePod = owner.kind === 'Pod';
  if (!isBarePod) return [];
  // `shared` caches the index, so it is built once for all pods of the namespace.
  const sameName = objects.shared(podsByName, owner.namespace).get(owner.name) ?? [];
  const files = sameName.flatMap(({ origin }) => (origin?.option === 'filename' ? origin.manifest.file : []));
  return files.filter((file) => file !== workload.manifest.file).map(({ name }) => name);
}

function podsByName(objects: Objects, namespace: string): Map<string, Pod[]> {
  return grouped(itemsOf(objects.find({ kind: 'Pod', namespace })), ({ metadata }) => metadata.name);
}

/** Makes the fault for an argument that was written for a shell: `--name="value"` or `--name value`. */
function malformedFlag(argument: string): Fault {
  const name = argument.replace(/[\s=].*/s, '');
  const problem = argument.startsWith(`${name}=`)
    ? 'has quotes that become part of the path'
    : 'and its value are one argument, with a space in it';
  return fault('flag-malformed', [`${name} ${problem}`], { facts: { name } });
}

/** Describes a flag that takes one value and is given several times. */
function describeRepetition({ flags }: Component, flag: string): string | undefined {
  const values = flags.get(flag) ?? [];
  if (values.length < 2 || TAKES_SEVERAL.test(flag)) return undefined;
  const ignored = values.slice(0, -1).join(' or ');
  return `${flag} is given ${values.length} times, and the last one counts: ${values.at(-1)}, not ${ignored}.`;
}

/** Lists the files that a program's flags name, each with the place on the host that it is mounted from. */
function filesOf({ flags, container }: Component, { workload }: Subject): FlagFile[] {
  return [...flags].flatMap(([flag, values]) =>
    pathsIn(flag, values).map((written, index) => {
      const path = resolve('/', container.workingDir ?? '', written);
      const volumeName = volumeNameFor(flag, index);
      const mount = innermostMount(container.volumeMounts ?? [], path);
      const hostDir = mount && volumeOf(mount, workload.spec).hostPath?.path;
      const hostPath = hostDir && join(hostDir, mount.subPath ?? '', path.slice(mount.mountPath.length));
      return { flag, path, volumeName, hostPath, isMounted: mount !== undefined };
    }),
  );
}

/** Names the volume for a flag's file: `--tls-sni-cert-key` gives `tls-sni-cert-key`, and then `tls-sni-cert-key-2`. */
function volumeNameFor(flag: string, index: number): string {
  const name = flag.slice(2).toLowerCase().replaceAll('_', '-');
  return index === 0 ? name : `${name}-${index + 1}`;
}

/** Returns the paths in a flag's values that need a mount. */
function pathsIn(flag: string, values: string[]): string[] {
  if (!READS_FILE.test(flag)) return [];
  const inEffect = TAKES_SEVERAL.test(flag) ? values : values.slice(-1);
  // This flag's value is written as cert.pem,key.pem:example.com.
  const paths =
    flag === '--tls-sni-cert-key'
      ? inEffect.flatMap((value) => value.replace(/:.*/, '').split(','))
      : inEffect;
  return paths.filter(needsMount);
}

/** Whether a value is a fixed path that neither the image nor the kubelet provides. */
function needsMount(value: string): boolean {
  const isFixedPath = !['', 'true', 'false'].includes(value) && !value.includes('$');
  return isFixedPath && value !== IN_IMAGE && !isWithin(value, DEFAULT_MOUNT);
}

/** Returns the fault of a file that is in no mount, or is missing on the host. */
function fileFault(file: FlagFile, component: Component, subject: Subject): Fault | undefined {
  const { flag, path, hostPath } = file;
  if (!file.isMounted) return unmountedFileFault(file, component, subject);
  const state = onHost(subject, hostPath);
  const isUnknown = !state || state === 'denied';
  if (isUnknown || state === 'file') return undefined;
  const problem = state === 'directory' ? 'is a directory' : 'does not exist';
  const evidence = [
    `${flag} names ${path}, but on the host ${hostPath} ${problem}`,
    describeRepetition(component, flag),
  ];
  return fault('file-not-mounted', evidence, {
    variant: 'missing-on-host',
    facts: { name: flag, file: hostPath },
  });
}

function unmountedFileFault(file: FlagFile, component: Component, subject: Subject): Fault {
  const { flag, path } = file;
  const mounted = component.container.volumeMounts?.map(({ mountPath }) => mountPath) ?? [];
  const evidence = [
    `${flag} names ${path}, which is outside every mount of ${component.program}`,
    describeRepetition(component, flag),
    `Mounted: ${mounted.join(', ') || 'nothing'}.`,
    onHost(subject, path) === 'missing' && 'It does not exist on the host either: create it first.',
  ];
  return fault('file-not-mounted', evidence, {
    facts: { name: flag, file: path },
    fix: mountFix(file, component),
  });
}

/** Returns the steps that mount a file: in kubeadm's configuration, and in the manifest itself. */
function mountFix({ volumeName: name, path }: FlagFile, { program }: Component): FixStep[] {
  const section = KUBEADM_SECTIONS.get(program);
  const extraVolumes = [{ name, hostPath: path, mountPath: path, readOnly: true, pathType: 'File' }];
  const direct = {
    volumeMounts: [{ name, mountPath: path, readOnly: true }],
    volumes: [{ name, hostPath: { path, type: 'File' } }],
  };
  return [
    ...(section ? [snippet(asBlock({ [section]: { extraVolumes } }, 0).trimEnd())] : []),
    "To fix this node at once, add these to the manifest's container and to its pod:",
    snippet(asBlock(direct, 0).trimEnd()),
  ];
}
