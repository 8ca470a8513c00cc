import { flagName } from '../../lib/options/option.ts';
import { apiUse, asksForWindows, buildsNodeNetwork, type WhyNot } from '../manifests/api-use.ts';
import { meshDeadlock, probeDeadlock } from '../manifests/mesh.ts';
import { isKubereachContainer, isOptedOut, isWithin, refuse, type Workload } from '../manifests/workload.ts';
import { annotatedFlags, POD_OPTIONS } from './annotations.ts';
import { chooseClient, withClient } from './client.ts';
import { initContainer, type Plan, sidecarContainer } from './containers.ts';
import type { Change } from './edit.ts';
import { mirrorOf } from './mirror.ts';
import type { Request } from './options.ts';
import { placeAmongInits, relayDeadlock } from './placement.ts';
import { listeningOn, surgeDeadlock } from './port.ts';
import { initContainerResources, type Resources, sidecarResources } from './resources.ts';
import type { Surroundings } from './surroundings.ts';

export interface Decision extends Change {
  warnings: (string | false | undefined)[];
  /** It is left alone as its author meant it to be, so the warnings are for --verbose. */
  isRoutine?: boolean;
}

const WHY_NOT: Record<WhyNot, string> = {
  'off-by-pod': 'its pod spec turns the token off',
  'off-by-account': 'its account turns the token off, and no binding in the input names that account',
  'token-hidden': "a volume covers the token's place",
  'cut-off': 'a policy cuts it off from the apiserver, and no binding in the input names its account',
};
// The chart's policy sees only pods, so a label on a Deployment itself would not do there.
const OPT_OUT = 'add kubereach/inject: "false" to the pod template\'s labels';
const INSIST = 'to insist, add kubereach/inject: "true" to the pod template\'s labels';
const NODE_NETWORK = `it gets no gate: it is on the host's network and critical to the node, so it may build the network that a gate would wait for; ${INSIST}`;

export function leaveAlone(...warnings: Decision['warnings']): Decision {
  return { containers: [], index: 0, warnings };
}

/** What to add to one workload, and where. Throws where the result could not run. */
export function decide(original: Workload, request: Request, surroundings: Surroundings): Decision {
  const initContainers = original.spec.initContainers?.filter((init) => !isKubereachContainer(init));
  const spec = { ...original.spec, initContainers };
  const workload = { ...original, spec };
  if (asksForWindows(spec)) return leaveAlone('left alone: kubereach does not run on Windows nodes');
  if (isOptedOut(workload)) return leaveAlone();
  if (spec.containers.some(isKubereachContainer))
    return leaveAlone('left alone: one of its own containers is named kubereach');

  const known = { ...surroundings.account(workload), singledOut: request.singlesOut };
  const use = apiUse(workload, { ...known, container: request.container });
  if (!use.wanted) {
    const why = `left alone: ${WHY_NOT[use.reason]}, so it seems not to use the API; ${INSIST}`;
    return {
      ...leaveAlone(why),
      isRoutine: use.reason !== 'cut-off' && !original.spec.initContainers?.some(isKubereachContainer),
    };
  }

  const { container, hasToken } = use;
  const insists = use.reason === 'singled-out';
  const client = chooseClient(use, spec, request);
  if (client.unreadable && !insists) return leaveAlone(`left alone: ${client.unreadable}; ${INSIST}`);

  const noGate =
    (request.mode !== 'sidecar' || request.gateStartup) &&
    (buildsNodeNetwork(spec) && !insists ? NODE_NETWORK : relayDeadlock(container, spec));
  const noSidecar = request.mode !== 'init' && surgeDeadlock(workload);
  const hasGate = request.mode !== 'sidecar' && !noGate;
  const port = request.mode !== 'init' && !noSidecar && surroundings.ports.choose(original, request);
  if (!hasGate && !port) return leaveAlone(noGate, noSidecar);

  const annotated = annotatedFlags(workload);
  const anyClient = request.locatesCredentials || annotated.has('--client') || client.name !== undefined;
  const planFor = (flags: string[], resources?: Resources): Plan => {
    const args = withClient(flags, client, annotated);
    const mirror = mirrorOf(container, spec, { paths: request.paths, args, anyClient });
    // Where envFrom is copied it may hold the setting, and an empty variable of ours would override that.
    const options = POD_OPTIONS.filter((option) => !mirror.envFrom || annotated.has(`--${flagName(option)}`));
    return { image: request.image, args, resources, mirror, options };
  };
  const { mirror } = planFor([...request.waitArgs, ...request.serveArgs]);
  for (const file of request.requireFile) {
    if (mirror.volumeMounts?.some(({ mountPath }) => isWithin(file, mountPath))) continue;
    const problem = `--require-file is read in the pod, but container ${container.name} mounts nothing at ${file}`;
    throw refuse(workload, `${problem}; mount it, or use --require`);
  }

  const gateStartup = request.gateStartup && !noGate && !noSidecar;
  const containers = [];
  if (hasGate) {
    const plan = planFor(request.waitArgs, initContainerResources(container, spec, request));
    containers.push(initContainer(plan, request.ownTerminationLog));
  }
  if (port) {
    const plan = planFor(listeningOn(port, request), sidecarResources(spec, request));
    const failOpen = request.failOpen && !annotated.has('--fail-open');
    containers.push(sidecarContainer(plan, { ...request, gateStartup, failOpen, port }));
  }

  const index = placeAmongInits(container, spec, mirror);
  const holds = hasGate || gateStartup;
  const harm = holds ? 'the gate will never open' : 'the sidecar will fail';
  const warnings = [
    noGate,
    noSidecar,
    holds && ((gateStartup && probeDeadlock(workload)) || meshDeadlock(workload, index)),
    client.warning,
    client.unreadable && `${client.unreadable}, so ${harm}; mend that, or ${OPT_OUT}`,
    !hasToken &&
      !anyClient &&
      `it has no token, so ${harm}; set automountServiceAccountToken: true on the pod, or if it has no use for the API, ${OPT_OUT}`,
    request.process !== undefined &&
      !spec.shareProcessNamespace &&
      '--process needs shareProcessNamespace: true on the pod',
    Boolean(port && spec.hostNetwork) &&
      `under hostNetwork, port ${port} is the node's, so no two pods that use it can share a node, not even during a rolling update; to choose another, use --listen`,
  ];
  return { containers, index, warnings };
}
